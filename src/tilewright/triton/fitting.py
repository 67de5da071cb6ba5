"""Chooses the tiles with which a kernel's blocks fit in a core. No launch has a say in them."""

from __future__ import annotations

import math
from dataclasses import replace

from tilewright.triton.axes import Kernel, Tiling
from tilewright.triton.core_source import Program, Settings
from tilewright.triton.layout import (
    ROOM_BYTES,
    STREAMING_PACKET,
    STRIPS,
    Layout,
    first_product,
    main_accesses,
    roomy_layout,
    tile_bytes,
)
from tilewright.triton.strips import LANES
from tilewright.triton.ttir import Op


def _whole(kernel: Kernel) -> Tiling:
    return {axis: axis.size for axis in kernel.axes}


def _streamed(kernel: Kernel) -> list[Op]:
    return [] if first_product(kernel) else main_accesses(kernel, _whole(kernel), kernel.accesses)


def _halved(kernel: Kernel, tiling: Tiling) -> Tiling | None:
    """Along the longest axis where that loads nothing twice."""
    axes = [kernel.of(op.operands[0]) for op in _streamed(kernel)]
    shared = [axis for axis in kernel.axes if axes and all(axis in each for each in axes)]
    free = [axis for axis in shared if not axis.pinned and tiling[axis] > 1]
    longest = max(free, key=tiling.__getitem__, default=None)
    return {**tiling, longest: tiling[longest] // 2} if longest else None


def _streaming_tiles(kernel: Kernel) -> Tiling:
    """Cuts tiles down to packets."""
    tiling, streamed = _whole(kernel), _streamed(kernel)
    while any(tile_bytes(kernel, tiling, op) > STREAMING_PACKET for op in streamed):
        if not (half := _halved(kernel, tiling)):
            break
        tiling = half
    return tiling


def _fits(program: Program) -> bool:
    return program.scratch_bytes + program.layout.ring_bytes <= ROOM_BYTES


def _strip_elements(program: Program) -> int:
    kernel = program.kernel
    tiles = (math.prod(kernel.tile(op.operands[0], program.tiling)) for op in _streamed(kernel))
    return min(program.layout.strip * LANES, max(tiles))


def _with_fitting_rings(program: Program) -> Program | None:
    layout: Layout | None = program.layout
    while layout:
        if program.scratch_bytes + layout.ring_bytes <= ROOM_BYTES:
            if layout is program.layout:
                return program
            program = Program(program.kernel, layout, program.settings)
        else:
            layout = layout.tighter()
    return None


def _with_long_strips(program: Program) -> Program:
    """They get the memory that is left."""
    for strip in STRIPS if "strips" in program.libraries else ():
        longer = Program(program.kernel, replace(program.layout, strip=strip), program.settings)
        if _fits(longer):
            return longer
    return program


def _with_tiles_like_strips(program: Program) -> Program:
    """A tile that takes several strips is halved, while that leaves memory for longer ones."""
    kernel, program = program.kernel, _with_long_strips(program)
    while "strips" in program.libraries and (tiling := _halved(kernel, program.tiling)):
        smaller = _with_long_strips(Program(kernel, roomy_layout(kernel, tiling), program.settings))
        if not _fits(smaller) or _strip_elements(smaller) <= _strip_elements(program):
            break
        program = smaller
    return program


def fitting_program(kernel: Kernel, settings: Settings) -> Program:
    """Halves the axis that saves most memory, until the blocks fit."""

    def attempt(tiling: Tiling) -> Program:
        return Program(kernel, roomy_layout(kernel, tiling), settings)

    program = attempt(_streaming_tiles(kernel))
    while not (fitting := _with_fitting_rings(program)):
        tiling = program.tiling
        free = [axis for axis in kernel.axes if not axis.pinned and tiling[axis] > 1]
        if not free:
            wide = sorted((a for a in kernel.axes if a.pinned), key=lambda axis: -axis.size)
            if any(axis.size > 1 and kernel.sweep(axis) for axis in wide):
                return fitting_program(kernel, settings)
            raise program.fullest_at.refusal(
                f"the blocks in use here take {program.scratch_bytes} bytes however they are tiled,"
                f" and a core has {ROOM_BYTES} for them and for its transfers",
                help="work on smaller blocks, in a loop",
            )
        free.sort(key=lambda axis: -tiling[axis])
        trials = (attempt({**tiling, axis: tiling[axis] // 2}) for axis in free)
        program = min(trials, key=lambda trial: trial.scratch_bytes)
    return _with_tiles_like_strips(fitting)
