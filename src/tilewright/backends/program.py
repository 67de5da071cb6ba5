"""What every back end returns, and how each finds the objects that a core links with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from tilewright import files, ir
from tilewright.diagnostics import Location
from tilewright.ir.dialects import aie


class Site(NamedTuple):
    """An op at which a core can wait or fail. `name` is the kernel called or the lock used."""

    location: Location | None
    kind: str
    name: str = ""


@dataclass(frozen=True)
class CoreProgram:
    """`image` goes to program memory, and `blobs` is the code that it names by hash."""

    image: bytes
    blobs: dict[str, bytes] = field(default_factory=dict)
    sites: tuple[Site, ...] = ()
    # Machine code comes as an executable instead, which may load data memory too.
    elf: bytes | None = None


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


@dataclass(frozen=True)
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
