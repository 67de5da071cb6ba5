"""Chooses the tiles with which a kernel's blocks fit in a core. No launch has a say in them."""

from __future__ import annotations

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


def _streaming_tiles(kernel: Kernel) -> Tiling:
    """Cuts tiles down to packets, along axes where that loads nothing twice."""
    tiling = {axis: axis.size for axis in kernel.axes}
    main = [] if first_product(kernel) else main_accesses(kernel, tiling, kernel.accesses)
    shared = [a for a in kernel.axes if all(a in kernel.of(op.operands[0]) for op in main)]
    while any(tile_bytes(kernel, tiling, op) > STREAMING_PACKET for op in main):
        free = [axis for axis in shared if not axis.pinned and tiling[axis] > 1]
        if not free:
            break
        tiling[max(free, key=tiling.__getitem__)] //= 2
    return tiling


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
        if longer.scratch_bytes + longer.layout.ring_bytes <= ROOM_BYTES:
            return longer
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
    return _with_long_strips(fitting)
