"""Puts edited kernels into an xclbin of host code, without compiling its design again.

Under the host back end, kernels have no say in where anything lies. They reach an xclbin only by
way of `link_program`, and are judged only there and by `check_fit`. So those two run again, and the
result has the very bytes that the compiler would give.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilewright.diagnostics import Diagnostic
from tilewright.formats.archive import is_archive
from tilewright.formats.debug_map import DebugMap, digest
from tilewright.formats.extras import Extras
from tilewright.formats.pdi import read_pdi, write_pdi
from tilewright.formats.xclbin import Xclbin
from tilewright.frozen import frozen
from tilewright.hostcode.fit import Room, check_fit
from tilewright.hostcode.image import Image
from tilewright.hostcode.members import load_members
from tilewright.hostcode.programs import Body, Linked, link_program
from tilewright.kernels.objects import KernelObject, is_portable, parse_objects
from tilewright.target import Tile, TileWriter, device_named


@frozen
class HostCore:
    """All that the design says of a core's program, and the image that came of it."""

    body: Body
    room: Room
    image: bytes


@frozen
class Relinkable:
    """What to keep of a build. `warnings` are those that no kernel has a part in."""

    device: str
    cores: tuple[HostCore, ...]
    warnings: tuple[Diagnostic, ...]


class Relinked(NamedTuple):
    xclbin: Xclbin
    cores: tuple[HostCore, ...]
    warnings: list[Diagnostic]


def plain_objects(
    cores: Sequence[HostCore], contents: Mapping[str, bytes]
) -> dict[str, list[KernelObject]] | None:
    """The objects in `contents`. None if one is missing, an archive, or not for such cores."""
    if any(name not in contents for core in cores for name in core.body.objects):
        return None
    if not all(is_portable(data) and not is_archive(data) for data in contents.values()):
        return None
    kernels = {name: parse_objects(data, name) for name, data in contents.items()}
    architectures = {Image.parse(core.image).arch for core in cores}
    architectures |= {kernel.arch for each in kernels.values() for kernel in each}
    return kernels if len(architectures) == 1 else None


def relink(
    xclbin: Xclbin, cores: Sequence[HostCore], objects: Mapping[str, Sequence[KernelObject]]
) -> Relinked:
    """`xclbin` has one device, whose cores are `cores`."""
    names = dict.fromkeys(name for core in cores for name in core.body.objects)
    members = {name: load_members(objects[name]) for name in names}
    link = functools.cache(lambda body: link_program(body, members))
    programs = [link(core.body) for core in cores]
    pairs = list(zip(cores, programs, strict=True))
    warnings = [each for core, made in pairs for each in check_fit(core.room, made.footprint)]
    new_cores = tuple(
        replace(core, image=replace(Image.parse(core.image), program=made.digest).to_bytes())
        for core, made in pairs
    )
    (kernel,), debug_map = xclbin.kernels, xclbin.extras.debug_map
    pdi = _with_images(kernel.pdi, debug_map.designs[0].device, cores, new_cores)
    blobs = {name: blob for made in programs for name, blob in made.blobs.items()}
    extras = Extras.of(_with_programs(debug_map, pdi, new_cores, programs), blobs)
    return Relinked(
        replace(xclbin, kernels=(replace(kernel, pdi=pdi),), extras=extras), new_cores, warnings
    )


def _with_images(
    pdi: bytes, device: str, old: Sequence[HostCore], new: Sequence[HostCore]
) -> bytes:
    commands = read_pdi(pdi)
    for before, after in zip(old, new, strict=True):
        writer = TileWriter(device_named(device), Tile(*before.room.tile))
        commands[commands.index(writer.program(before.image))] = writer.program(after.image)
    return write_pdi(commands)


def _with_programs(
    debug_map: DebugMap, pdi: bytes, cores: Sequence[HostCore], programs: Sequence[Linked]
) -> DebugMap:
    (design,) = debug_map.designs
    infos = tuple(
        replace(info, program=digest(core.image), carried=made.footprint.carried)
        for info, core, made in zip(design.cores, cores, programs, strict=True)
    )
    return replace(debug_map, designs=(replace(design, pdi=digest(pdi), cores=infos),))
