"""Builds the library of a core's program for this computer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tilewright import cache, llvmir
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
from tilewright.hostcode.members import Member, find_definitions, load_members, reach
from tilewright.hostcode.places import KernelPlaces, Places
from tilewright.hostcode.probes import Probes
from tilewright.hostcode.probing import watch_scalars
from tilewright.isa.builtins import Product, builtins_of
from tilewright.kernels import toolchain
from tilewright.kernels.headers.builtins import product_function
from tilewright.kernels.objects import KernelObject

_LOCK_SERVICES = ("tw_acquire", "tw_acquire_equal", "tw_release")
_CODE_FLAGS = (
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-Wno-override-module",
)  # fmt: skip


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
