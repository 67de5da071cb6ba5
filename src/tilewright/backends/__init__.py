"""The back ends, which turn the bodies of a device's cores into what program memory holds."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from tilewright.backends.linking import (
    CoreProgram,
    ObjectFinder,
    Site,
    declared_object,
    linked_names,
)
from tilewright.diagnostics import InputError, TilewrightError
from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.kernels.objects import is_machine_code
from tilewright.target import Tile

__all__ = ["CoreProgram", "Site", "backend_for", "compile_cores", "size_stacks"]


def compile_cores(
    device: aie.DeviceOp,
    search_dirs: Sequence[Path] = (),
    *,
    backend: str = "host",
    objects: Mapping[str, bytes] | None = None,
    allow_missing: bool = False,
    jobs: int = 1,
) -> dict[Tile, CoreProgram]:
    """Compiles every core that names no `elf_file`. Buffers need addresses, and locks ids.

    A name in `link_with` is looked up in `objects`, and then in `search_dirs`. With
    `allow_missing`, a call to a kernel that is found nowhere does nothing.
    """
    finder = ObjectFinder(search_dirs, objects or {}, allow_missing)
    cores = [op for op in device.body.ops if isinstance(op, aie.CoreOp) and not op.elf_file]
    if backend == "host":
        from tilewright.backends.host import HostCompiler

        compiler = HostCompiler(device, finder)
        return {core.position: compiler.compile(core) for core in cores}
    if backend == "native":
        from tilewright.backends.native.backend import NativeCompiler

        native = NativeCompiler(device, finder)
        return {core.position: native.compile(core) for core in cores}
    if backend == "peano":
        from concurrent.futures import ThreadPoolExecutor

        from tilewright.backends.peano import PeanoCompiler

        peano = PeanoCompiler(device, finder)
        with ThreadPoolExecutor(jobs if jobs > 0 else None) as pool:
            programs = pool.map(peano.compile, cores)
            return {core.position: code for core, code in zip(cores, programs, strict=True)}
    raise InputError(
        f"the back end '{backend}' is not available", help="choose host, native or peano"
    )


def backend_for(device: aie.DeviceOp, search_dirs: Sequence[Path], asked: str) -> str:
    """The host back end cannot link machine code, so a device that needs it gets the native one."""
    if asked != "host" or device.target.arch.name != "AIE2":
        return asked
    finder = ObjectFinder(search_dirs, {}, allow_missing=True)
    names = {name: op for op in device.body.ops if (name := declared_object(op))}
    for core in children(device, aie.CoreOp):
        names |= linked_names(core, ())
    contents = (finder.read(name, user) for name, user in names.items())
    return "native" if any(data and is_machine_code(data) for data in contents) else asked


def size_stacks(device: aie.DeviceOp, search_dirs: Sequence[Path] = ()) -> None:
    """For the native back end: gives each core that has no `stack_size` just what its code needs.

    A core that does not compile is left alone, since its code may never be asked for.
    """
    from tilewright.backends.native.backend import NativeCompiler

    compiler = NativeCompiler(device, ObjectFinder(search_dirs, {}, allow_missing=True))
    for core in device.body.ops:
        if isinstance(core, aie.CoreOp) and not core.elf_file and not core.stack_size:
            with contextlib.suppress(TilewrightError):
                compiler.size_stack(core)
