"""How every back end finds the objects that a core links with."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import MemRefType, StringAttr, VectorType
from xdsl.ir import Attribute, Operation

from tilewright import files, ir
from tilewright.backends.mlir_to_llvm.core import buffer_address, lock_number
from tilewright.backends.mlir_to_llvm.services import ServiceMachine
from tilewright.formats.archive import is_archive
from tilewright.frozen import frozen
from tilewright.hostcode.calls import Callee
from tilewright.hostcode.image import NO_POOL, Pool, Range
from tilewright.hostcode.members import Member, load_members, take_from_archives
from tilewright.ir import types
from tilewright.ir.builder import children, descendants
from tilewright.ir.dialects import aie
from tilewright.kernels.objects import KernelObject, is_machine_code, parse_objects
from tilewright.target import Tile

_OBJECT_NAME = re.compile(r"(.*)_buff_(\d+)$")


def architecture_of(device: aie.DeviceOp) -> str:
    arch = device.target.arch.name.lower()
    if arch not in ("aie2", "aie2p"):
        raise ir.error(device, f"core code cannot be compiled for {device.device}")
    return arch


def declared_object(function: Operation) -> str | None:
    name = function.attributes.get("link_with")
    return name.data if isinstance(name, StringAttr) else None


def linked_names(core: aie.CoreOp, callees: Sequence[Operation]) -> dict[str, Operation]:
    """The objects of a core, each with the op that asks for it."""
    names: dict[str, Operation] = {}
    for callee in callees:
        if name := declared_object(callee):
            names.setdefault(name, callee)
    for name in (core.link_with, *(core.link_files or ()), *(core.link_merge_files or ())):
        if name:
            names.setdefault(name, core)
    return names


def portable_kernels(
    data: bytes | None, name: str, user: Operation, arch: str
) -> list[KernelObject]:
    kernels = [] if data is None else parse_objects(data, name)
    for kernel in kernels:
        if kernel.arch != arch:
            message = f"'{name}' was compiled for {kernel.arch}, not {arch}"
            raise ir.error(user, message, help=f"compile the kernel for {arch}")
    return kernels


def callees_of(machine: ServiceMachine) -> tuple[Callee, ...]:
    return tuple(
        Callee(
            function.sym_name.data,
            declared_object(function),
            returns,
            parameters,
            *_declared(function.function_type.inputs.data),
            ir.location_of(function),
            ir.location_of(call),
        )
        for function, (call, (returns, parameters)) in machine.kernels.items()
    )


@functools.lru_cache(maxsize=256)
def _declared(inputs: tuple[Attribute, ...]) -> tuple[str, tuple[str, ...], tuple[str, ...], bool]:
    return (
        ", ".join(map(str, inputs)),
        tuple(str(each.element_type) for each in inputs if isinstance(each, MemRefType)),
        tuple(str(each) for each in inputs if not isinstance(each, MemRefType)),
        any(isinstance(each, VectorType) for each in inputs),
    )


class Buffers:
    """The buffers of a device, found once for all its cores."""

    def __init__(self, device: aie.DeviceOp) -> None:
        self.own = [(op, op.position) for op in children(device, aie.BufferOp)]
        """Those that stand outside the cores, each with its tile."""
        matches = (_OBJECT_NAME.match(op.sym_name or "") for op, _ in self.own)
        self.depths = Counter(match[1] for match in matches if match)
        self.on: dict[Tile, list[aie.BufferOp]] = defaultdict(list)
        for op in descendants(device, aie.BufferOp):
            self.on[op.position].append(op)


def memory_tables(
    core: aie.CoreOp, machine: ServiceMachine, all_buffers: Buffers
) -> tuple[tuple[Range, ...], tuple[Pool, ...]]:
    """The buffers that the core uses, and which of them are the objects of a FIFO."""
    locks = {lock.sym_name: lock for lock in machine.locks}
    pools: dict[str, Pool] = {}
    ranges = []
    for buffer in machine.buffers:
        stem, position = "", "0"
        if match := _OBJECT_NAME.match(buffer.sym_name or ""):
            stem, position = match.groups()
        free, full = (locks.get(f"{stem}_{role}_lock_0") for role in ("prod", "cons"))
        if free and full and f"{stem}_prod_lock_1" not in locks:
            depth = all_buffers.depths[stem]
            counts_objects = (free.init or 0) + (full.init or 0) == depth
            numbers = lock_number(core, free), lock_number(core, full)
            pools[stem] = Pool(*numbers, depth if counts_objects else 0)
        pool = list(pools).index(stem) if stem in pools else NO_POOL
        size = types.byte_size(buffer.result.type)
        ranges.append(Range(buffer_address(core, buffer), size, pool, int(position)))
    return tuple(ranges), tuple(pools.values())


@frozen
class ObjectFinder:
    folders: Sequence[Path]
    given: Mapping[str, bytes]
    allow_missing: bool

    def read(self, name: str, user: Operation) -> bytes | None:
        if name in self.given:
            return self.given[name]
        folders = list(dict.fromkeys([*map(Path, self.folders), Path.cwd()]))
        for folder in folders:
            if (folder / name).is_file():
                return files.read_bytes(folder / name)
        if self.allow_missing:
            return None
        looked = ", ".join(f"'{folder}'" for folder in folders)
        raise ir.error(
            user,
            f"cannot find the kernel object '{name}' in {looked}",
            help="compile the kernel first, or give its source to ExternalFunction",
        )


def unneeded_members(
    finder: ObjectFinder, names: Mapping[str, Operation], arch: str, called: Iterable[str]
) -> list[KernelObject]:
    """Those of a core's archives that a linker leaves out. Machine code might need any."""
    held = {name: data for name, user in names.items() if (data := finder.read(name, user))}
    if not any(map(is_archive, held.values())) or any(map(is_machine_code, held.values())):
        return []
    objects: list[Member] = []
    archived: list[Member] = []
    for name, data in held.items():
        members = load_members(portable_kernels(data, name, names[name], arch))
        (archived if is_archive(data) else objects).extend(members)
    kept = [m.kernel for m in (*objects, *take_from_archives(objects, archived, called))]
    return [member.kernel for member in archived if member.kernel not in kept]


def links_machine_code(device: aie.DeviceOp, finder: ObjectFinder) -> bool:
    names = {name: op for op in device.body.ops if (name := declared_object(op))}
    for core in children(device, aie.CoreOp):
        names |= linked_names(core, ())
    lenient = replace(finder, allow_missing=True)
    return any(is_machine_code(lenient.read(name, user) or b"") for name, user in names.items())
