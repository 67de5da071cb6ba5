"""Resolves a core's symbols across its kernel objects, and builds its library for this computer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tilewright import cache, llvmir
from tilewright.diagnostics import DesignError
from tilewright.hostcode import adapters, dwarf
from tilewright.hostcode.assembly import (
    RUNTIME_DIR,
    Assembly,
    assemble,
    procedure,
    with_inline_checks,
)
from tilewright.hostcode.bodies import leaves_data_to_kernels
from tilewright.hostcode.effort import limit_effort
from tilewright.hostcode.image import Program
from tilewright.hostcode.places import KernelPlaces, Places
from tilewright.hostcode.probes import NO_PROBES, Probes
from tilewright.hostcode.probing import watch_scalars
from tilewright.hostcode.units import Unit, compile_unit
from tilewright.isa.builtins import Product, builtins_of
from tilewright.kernels import toolchain
from tilewright.kernels.headers.builtins import product_function
from tilewright.kernels.objects import KernelObject

_MATH = """acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fdim
floor fma fmax fmin fmod lgamma log log10 log1p log2 logb modf nearbyint nextafter pow remainder
rint round scalbn sin sinh sqrt tan tanh tgamma trunc"""
_HOST_SYMBOLS = frozenset(
    [name + suffix for name in _MATH.split() for suffix in ("", "f")]
    + ["frexp", "ldexp", "hypot", "memcmp", "memcpy", "memmove", "memset", "strlen"]
)
_LOCK_SERVICES = ("tw_acquire", "tw_acquire_equal", "tw_release")
_CONSTRUCTORS = "llvm.global_ctors"
_CODE_FLAGS = (
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-Wno-override-module",
)  # fmt: skip


@dataclass
class Member:
    """A kernel object within one program, with the part of it that the program reaches."""

    kernel: KernelObject
    unit: Unit
    # Sets its symbols apart. It is no digest, so editing a kernel leaves the body's code alone.
    number: int = 0
    reached: set[str] = field(default_factory=set)
    # For each symbol that another member defines, its name in the library.
    borrowed: dict[str, str] = field(default_factory=dict)

    def library_name(self, symbol: str) -> str:
        if symbol in self.unit.references:
            return f"k{self.number}.{symbol}"
        return self.borrowed.get(symbol, symbol)

    def inner_name(self, outer: str, *, by_alias: bool) -> str | None:
        """The object's own name for what others call `outer`."""
        if by_alias:
            prefix = f"{self.kernel.prefix}_"
            if not (self.kernel.prefix and outer.startswith(prefix)):
                return None
            outer = outer[len(prefix) :]
        return next((s for s in self.unit.exports if self.kernel.outer_name(s) == outer), None)


def find_definitions(members: Iterable[Member], symbol: str) -> list[tuple[Member, str]]:
    return [
        (member, inner)
        for member in members
        if (
            inner := member.inner_name(symbol, by_alias=False)
            or member.inner_name(symbol, by_alias=True)
        )
    ]


def load_members(kernels: Iterable[KernelObject], probes: Probes = NO_PROBES) -> list[Member]:
    return [Member(kernel, compile_unit(kernel, probes), n) for n, kernel in enumerate(kernels)]


def take_from_archives(
    objects: Sequence[Member], archived: Sequence[Member], called: Iterable[str]
) -> list[Member]:
    """As a linker does: for each symbol still undefined, the first member that defines it."""

    def imports(member: Member) -> list[str]:
        own = member.unit.references
        return [member.kernel.outer_name(s) for used in own.values() for s in used if s not in own]

    taken: list[Member] = []
    wanted = [*called, *(symbol for member in objects for symbol in imports(member))]
    while True:
        undefined = [s for s in wanted if not find_definitions([*objects, *taken], s)]
        useful = (m for m in archived if any(find_definitions([m], s) for s in undefined))
        if (member := next(useful, None)) is None:
            return taken
        taken.append(member)
        wanted = undefined + imports(member)


def reach(members: Sequence[Member], roots: Iterable[tuple[Member, str]]) -> None:
    """Marks what the roots need. As on the device, code that nothing calls may be incomplete."""
    pending = list(roots)
    while pending:
        member, symbol = pending.pop()
        if symbol in member.reached:
            continue
        member.reached.add(symbol)
        if _CONSTRUCTORS in member.unit.references:
            pending.append((member, _CONSTRUCTORS))
        for needed in member.unit.references[symbol]:
            if needed in member.unit.references:
                pending.append((member, needed))
            elif found := find_definitions(members, member.kernel.outer_name(needed)):
                member.borrowed[needed] = found[0][0].library_name(found[0][1])
                pending.append(found[0])
            elif not (needed.startswith(("llvm.", "tw_")) or needed in _HOST_SYMBOLS):
                raise DesignError(
                    f"'{symbol}' in '{member.kernel.name}' uses '{needed}', which none of the "
                    "core's objects defines",
                    help="define it, or link the core with the object that does",
                )


class _Code(NamedTuple):
    """A module with its checks, and the further flags to compile it with."""

    text: str
    flags: list[str]


def _object_file(parts: Sequence[str], write: Callable[[], _Code]) -> Path:
    def build(folder: Path) -> None:
        code = write()
        (folder / "code.ll").write_text(code.text, "utf-8")
        flags = [*toolchain.this_host().code_flags, *_CODE_FLAGS, *code.flags]
        toolchain.check_zig("clang", *flags, "-c", "code.ll", cwd=folder)
        (folder / "code.ll").unlink()

    return cache.ensure_entry("code", cache.content_key(*parts), build) / "code.o"


def _runtime_objects(version: str, debug: bool) -> list[Path]:
    names = ("services", "memory")

    def build(folder: Path) -> None:
        for name in names:
            source, output = RUNTIME_DIR / f"{name}.c", folder / f"{name}.o"
            flags = ["-fvisibility=hidden", "-fno-asynchronous-unwind-tables"]
            if debug:
                flags.append("-DTW_DEBUG")
            if toolchain.this_host().machine == "x86_64":
                # It would clear half of each register that a `preserve_all` function has restored.
                flags.append("-mno-vzeroupper")
            toolchain.compile_c(source, output, toolchain.this_host(), flags)

    key = cache.content_key(version, str(debug))
    folder = cache.ensure_entry("runtime", key, build, set_up="the cores' runtime")
    return [folder / f"{name}.o" for name in names]


def _product_object(product: Product, version: str, probes: Probes) -> Path:
    """One shape of the multiplier. Unlike kernels, it is compiled with its loops vectorised."""

    def build(folder: Path) -> None:
        source = folder / "product.c"
        source.write_text(
            f"#include <tilewright/lanes/lanes.h>\n{product_function(product)}\n", "utf-8"
        )
        flags = [
            "-O3",
            *probes.flags,
            "-fvisibility=hidden",
            "-ffp-contract=fast",
            "-fno-asynchronous-unwind-tables",
        ]
        toolchain.compile_c(source, folder / "product.o", toolchain.this_host(), flags)

    return (
        cache.ensure_entry(
            "runtime", cache.content_key(version, product.symbol, *probes.flags), build
        )
        / "product.o"
    )


def _member_code(member: Member, assembly: Assembly, paths: dict[str, str]) -> _Code:
    module = llvmir.parse(member.unit.ir_file.read_text("utf-8"))
    places = KernelPlaces(module.metadata, {s.path: s.text for s in member.kernel.sources})
    start = f"k{member.number}.tw.start"
    assembled = assemble(module, places, member.reached, start, assembly)
    flags = limit_effort(assembled)
    text = with_inline_checks(assembled, member.library_name)
    if assembly.probes.debug:
        return _Code(text + dwarf.metadata_text(module.metadata, paths), ["-O0"])
    return _Code(text, flags)


def _member_object(member: Member, how: Assembly, version: str) -> Path:
    paths = dwarf.source_paths(member.kernel) if how.probes.debug else {}
    own = member.kernel.digest, str(member.number), *sorted(member.reached), repr(member.borrowed)
    write = functools.partial(_member_code, member, how, paths)
    return _object_file([version, repr(how), *own, *paths.values()], write)


def _body_code(body: llvmir.Module, starts: list[str], how: Assembly) -> _Code:
    promise = ["tw_leave_data_to_kernels"] * leaves_data_to_kernels(body)
    module = assemble(body, Places(), set(body.references()), "tw.start", how)
    entry = llvmir.Builder("v")
    for name in ("tw.start", *starts, *promise, "body"):
        entry.call(name)
    module.add(*map(procedure, [*starts, *promise]), procedure("tw_program", entry))
    flags = limit_effort(module)
    return _Code(with_inline_checks(module), flags)


def build_library(
    program: Program,
    kernels: Sequence[KernelObject],
    *,
    arch: str,
    checks: bool,
    probes: Probes,
    counts_work: bool,
    version: str,
    output: Path,
) -> bool:
    """Links a program into `output`, and tells whether it can call `printf`."""
    from concurrent.futures import ThreadPoolExecutor

    members = load_members(kernels, probes)
    callees: list[llvmir.Function | None] = []
    for item in program.imports:
        callees.append(None)
        if item.provider >= 0:
            member, inner = find_definitions([members[item.provider]], item.symbol)[0]
            reach(members, [(member, inner)])
            declared = llvmir.parse(member.unit.signatures[inner]).functions[inner]
            callees[-1] = replace(declared, name=member.library_name(inner))
    body = llvmir.parse(program.body)
    if probes.numerics:
        watch_scalars(body, [each for each in body.functions.values() if each.is_defined])
    body.add(*adapters.define_all(program.imports, callees))
    members = [member for member in members if member.reached]
    used = {s for m in members for symbol in m.reached for s in m.unit.references[symbol]}
    kernels_take_locks = not used.isdisjoint(_LOCK_SERVICES)
    used.update(*body.references().values())
    how = Assembly(
        arch,
        checks,
        sets_rounding="tw_set_rounding" in used,
        sets_saturation="tw_set_saturation" in used,
        kernels_take_locks=kernels_take_locks,
        probes=probes,
        counts_work=counts_work,
    )
    starts = [f"k{member.number}.tw.start" for member in members]
    with ThreadPoolExecutor() as pool:
        runtime = pool.submit(_runtime_objects, version, probes.debug)
        products = [each for each in builtins_of(arch).products if each.symbol in used]
        jobs = [pool.submit(_product_object, each, version, probes) for each in products]
        jobs += [pool.submit(_member_object, member, how, version) for member in members]
        code = _body_code(body, starts, how)
        objects = [
            _object_file([version, code.text], lambda: code),
            *(job.result() for job in jobs),
        ]
        toolchain.link([*objects, *runtime.result()], output, toolchain.this_host())
    return "tw_printf" in used
