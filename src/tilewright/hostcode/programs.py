"""Makes a core's program of its body and the kernel objects that define what the body calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tilewright import llvmir
from tilewright.diagnostics import DesignError
from tilewright.frozen import frozen
from tilewright.hostcode.calls import Callee, check_signature, undefined_kernel
from tilewright.hostcode.fit import Footprint
from tilewright.hostcode.image import Import, Program
from tilewright.hostcode.loader import store_blob
from tilewright.hostcode.members import Member, find_definitions, reach
from tilewright.llvmir.names import source_name

# A shorter body cannot fill much of program memory, and is not worth parsing.
_LONG_BODY_LINES = 1000


@frozen
class Body:
    """A core's own code as LLVM IR, what it calls, and the names of the objects to look in."""

    text: str
    callees: tuple[Callee, ...]
    objects: tuple[str, ...]
    allow_missing: bool = False


class Linked(NamedTuple):
    """`blobs` has the program, which `digest` names, and the objects that it needs."""

    digest: str
    blobs: dict[str, bytes]
    footprint: Footprint


def link_program(body: Body, objects: Mapping[str, Sequence[Member]]) -> Linked:
    """`objects` has the members of each of the body's objects."""
    unique = {
        m.kernel.digest: Member(m.kernel, m.unit) for name in body.objects for m in objects[name]
    }
    members, providers = list(unique.values()), []
    for callee in body.callees:
        own = [unique[m.kernel.digest] for m in (objects[callee.home] if callee.home else ())]
        providers.append(_provider(body, callee, own, members))
    used = [member.kernel for member in members if member.reached]
    imports = tuple(
        Import(each.symbol, used.index(by.kernel) if by else -1, each.returns, each.parameters)
        for by, each in zip(providers, body.callees, strict=True)
    )
    program = Program(body.text, imports, tuple(kernel.digest for kernel in used))
    blobs = {store_blob(data): data for data in (program.to_bytes(), *(k.to_bytes() for k in used))}
    return Linked(next(iter(blobs)), blobs, _footprint(body.text, members))


def _provider(
    body: Body, callee: Callee, own: list[Member], members: list[Member]
) -> Member | None:
    """The object that defines a kernel. The one that its declaration names comes first."""
    symbol = callee.symbol
    found = find_definitions(own, symbol) or find_definitions(members, symbol)
    found = [(member, inner) for member, inner in found if inner in member.unit.signatures]
    if not found and body.allow_missing:
        return None
    if not found:
        defined = [m.kernel.outer_name(name) for m in members for name in m.unit.signatures]
        raise undefined_kernel(callee, body.objects, defined)
    if len(found) > 1:
        first, second = (member.kernel.name for member, _ in found[:2])
        message = f"the kernel '{symbol}' is defined by both '{first}' and '{second}'"
        raise DesignError(message, callee.call, help="rename one, or give it a symbol_prefix")
    check_signature([found[0][0].kernel], callee)
    try:
        reach(members, found)
    except DesignError as error:
        problem = error.diagnostic
        raise DesignError(problem.message, callee.call, help=problem.help) from None
    return found[0][0]


def _footprint(body: str, members: Sequence[Member]) -> Footprint:
    """The linker keeps one copy of what several objects export, such as an inline function."""
    code: dict[object, tuple[str, int]] = {}
    data: dict[object, tuple[str, int]] = {}
    for number, member in enumerate(members):
        for symbol in sorted(member.reached):
            is_shared = symbol in member.unit.exports
            key = member.kernel.outer_name(symbol) if is_shared else (number, symbol)
            for found, sizes in ((code, member.unit.code_bytes), (data, member.unit.data_bytes)):
                if symbol in sizes:
                    found[key] = f"'{source_name(symbol)}'", sizes[symbol]
    if body.count("\n") > _LONG_BODY_LINES:
        from tilewright.hostcode import footprint

        code[None] = "the worker's own code", sum(footprint.code_bytes(llvmir.parse(body)).values())
    carried = (source_name(name) for m in members for name in m.unit.carried if name in m.reached)
    return Footprint(tuple(code.values()), tuple(data.values()), tuple(carried))
