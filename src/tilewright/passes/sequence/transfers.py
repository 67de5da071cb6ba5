"""Transfers as a descriptor write, a patch of its address, a push on a queue, and a wait.

`--aie-dma-tasks-to-npu` does this for tasks; `npu.py` uses the same parts for `dma_memcpy_nd`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from xdsl.ir import Operation

from tilewright.ir import error, fitting, note
from tilewright.ir.builder import Builder, children, contains, erase, walk
from tilewright.ir.chains import Step, chain_from
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import Dim, Pad
from tilewright.ir.fields import Scalar
from tilewright.ir.fitting import Fields, Fitter
from tilewright.ir.types import element_bits
from tilewright.passes import descriptors
from tilewright.passes.arithmetic import Arithmetic
from tilewright.passes.sequence import dynamic
from tilewright.passes.sequence.host_buffers import HostBuffer, host_buffer
from tilewright.passes.sequence.writebd import writebd_op
from tilewright.target import Arch, Direction, Tile, TileKind, TileWriter
from tilewright.target.descriptor import LAYOUTS

Task = aiex.DMAConfigureTaskOp
_ALLOWED_IN_TASKS = aie.DMABDOp | aie.UseLockOp | aie.NextBDOp | aie.EndOp | aie.DMABDPacketOp


def lower_tasks(device: aie.DeviceOp) -> None:
    """Replaces DMA tasks by descriptor writes, queue pushes and waits for tokens."""
    ops = [op for sequence in children(device, aie.RuntimeSequenceOp) for op in walk(sequence)]
    for op in ops:
        if isinstance(op, Task):
            _write_descriptors(op)
        elif isinstance(op, aiex.DMAStartTaskOp):
            _start(op, dynamic.configuring_op(op))
        elif isinstance(op, aiex.DMAAwaitTaskOp):
            _await(op, dynamic.configuring_op(op))
        elif isinstance(op, aiex.DMAFreeTaskOp):
            erase(op)
    for op in ops:
        if isinstance(op, Task):
            if op.result.first_use:  # Control flow still passes it round, to no effect.
                op.result.replace_all_uses_with(Builder.before(op).constant(0, op.result.type))  # type: ignore[arg-type]
            erase(op)


def _steps(task: Task) -> list[Step]:
    if not contains(task, aie.DMABDOp):
        raise error(task.body.blocks[-1].last_op or task, "this task ends without an aie.dma_bd")
    for block in task.body.blocks:
        for op in block.ops:
            if not isinstance(op, _ALLOWED_IN_TASKS) and not op.name.startswith("arith."):
                raise error(op, f"{op.name} cannot be part of a task's descriptor chain")
        bds = [op for op in block.ops if isinstance(op, aie.DMABDOp)]
        only_ends = block is not task.body.blocks[0] and isinstance(block.first_op, aie.EndOp)
        if len(bds) != 1 and not only_ends:
            culprit = block.last_op or task
            raise error(culprit, f"each block of a task needs one aie.dma_bd, not {len(bds)}")
    return chain_from(task.body.blocks[0])


def _id_of(task: Task, bd: aie.DMABDOp) -> Scalar:
    bd_id = bd.bd_id if task.bd_id_val is None else task.bd_id_val
    if bd_id is None:
        hint = "run --aie-assign-runtime-sequence-bd-ids first, or give it a bd_id"
        raise error(bd, "this descriptor has no id yet", help=hint)
    return bd_id


def _write_descriptors(task: Task) -> None:
    tile = aie.position_of(task.tile, task)
    if not (target := aie.target_of(task)).limits(tile).channels:
        raise error(task, f"tile {tile} of {target.name} has no DMA")
    steps = _steps(task)
    for block in task.body.blocks:
        for op in [op for op in block.ops if op.name.startswith("arith.")]:
            Builder.before(task).place(block.detach_op(op))
    for step in steps:
        bd, bd_id = step.bd, _id_of(task, step.bd)
        if (step.acquire is None) != (step.release is None):
            raise error(
                step.acquire or step.release or bd, "a task's descriptor needs both locks, or none"
            )
        if step.following is not None and bd.next_bd_id is not None:
            raise error(bd, "this descriptor has both a next_bd_id and an aie.next_bd")
        if bd.pad_dimensions and task.direction is not Direction.MM2S:
            raise error(bd, "only data that leaves a memory tile can be padded")
        following = step.following.bd_id if step.following else bd.next_bd_id
        fields = descriptors.packet_fields(step.packet or task.packet)
        fields |= descriptors.lock_fields(step, tile)
        fields |= {} if following is None else {"use_next": 1, "next_id": following}
        at = Builder.before(task, bd)
        if dynamic.is_dynamic(bd_id, bd.offset, bd.len, *bd.sizes, *bd.strides):
            dynamic.write_task_descriptor(at, bd, tile, bd_id, fields)
        else:
            assert isinstance(bd_id, int)
            _write_descriptor(at, bd, tile, bd_id, fields | _extent(bd, tile))
        _set_address(at, bd, tile, bd_id)


def _write_descriptor(at: Builder, bd: aie.DMABDOp, tile: Tile, bd_id: int, fields: Fields) -> None:
    """`d2_size` reaches no register, so a wrap that padding needs is written by itself."""
    write = at(writebd_op(tile, bd_id, fields, bd.burst_length))
    if "d2_wrap" in fields:
        write.d2_size = fitting.known(bd, "a size", bd.sizes[2])
    if "d2_pad_before" in fields or "d2_pad_after" in fields:
        _write_field(at, tile, bd_id, "d2_wrap", fields.get("d2_wrap", 1))


def _write_field(at: Builder, tile: Tile, bd_id: int, name: str, value: int) -> None:
    writer = TileWriter(aie.target_of(at.origin), tile)
    slot = next(slot for slot in LAYOUTS[writer.kind].slots if slot.attribute == name)
    mask = (1 << slot.width) - 1 << slot.shift
    at(
        aiex.NpuMaskWrite32Op(
            writer.descriptor_address(bd_id) + 4 * slot.word, slot.store(value), mask
        )
    )


def run_length(dims: Sequence[Dim], pads: Sequence[Pad] = ()) -> int:
    """The elements in one run of a descriptor: its three innermost dimensions."""
    padding = [0] * len(dims) + [sum(pad) for pad in pads]
    return math.prod(dim.size + padding[-n] for n, dim in enumerate(dims[:-4:-1], 1))


def _extent(bd: aie.DMABDOp, tile: Tile) -> Fields:
    fit, length = descriptors.fitter_for(bd, tile), fitting.length_of(bd)
    dims = fitting.dims_of(bd, bd.sizes, bd.strides)
    if bd.pad_dimensions and len(bd.pad_dimensions) > len(dims):
        raise error(bd, "padding needs a size and a stride for each padded dimension")
    if length <= 0:
        raise error(bd, f"the length of a transfer must be positive, not {length}")
    offset = fit.words("the offset", fitting.known(bd, "the offset", bd.offset or 0))
    fields = {"length": fit.length(length), "address": 4 * offset}
    pads = list(bd.pad_dimensions)
    if pads:  # In a task, the innermost padding counts words, whatever the elements are.
        pads[-1] = Pad(*(amount * 32 // fit.bits for amount in pads[-1]))
    fields |= fit.runtime_pattern(dims, pads) if dims else {}
    if dims and length not in (run_length(dims), run_length(dims, pads)):
        raise error(
            bd,
            f"the length is {length} elements, but the three inner sizes make {run_length(dims)}",
            help="leave a fourth size out of the length: it is how often the descriptor runs",
        )
    return fields


def _set_address(at: Builder, bd: aie.DMABDOp, tile: Tile, bd_id: Scalar) -> None:
    fit = descriptors.fitter_for(bd, tile)
    if (source := host_buffer(bd, bd.buffer)) is not None:
        if tile.row:
            raise error(bd, f"only a shim reaches the host's memory, and tile {tile} is not one")
        patch_address(at, bd, fit, bd_id, source, bd.offset or 0)
        return
    assert isinstance(bd_id, int)
    address, buffer = descriptors.buffer_address(bd, tile), bd.buffer.owner
    at_west_edge = fit.target.kind(tile) is TileKind.MEMORY and not fit.target.windows(tile)[0]
    if fit.target.arch is Arch.AIE2 and at_west_edge and isinstance(buffer, aie.BufferOp):
        # AMD's streams for AIE2 address such a tile's memory through its empty west window.
        address -= fit.target.limits(tile).memory_size * (buffer.position == tile)
    if tile.row:
        _write_field(at, tile, bd_id, "address", address)
    else:
        at(aiex.NpuWrite32Op(TileWriter(fit.target, tile).patch_address(bd_id), address))


def patch_address(
    at: Builder,
    op: aie.DMABDOp | aiex.NpuDmaMemcpyNdOp,
    fit: Fitter,
    bd_id: Scalar,
    source: HostBuffer,
    offset: Scalar,
) -> None:
    """Has the firmware put a host buffer's address, `offset` elements on, in a descriptor."""
    math_ = Arithmetic(at)
    if isinstance(offset, int):
        distance: Scalar = 4 * fit.words("the offset", offset)
    else:
        distance = math_.multiply(offset, element_bits(op.operands[0].type) // 8)
    register = dynamic.descriptor_register(
        math_, fit, bd_id, LAYOUTS[fit.target.kind(fit.tile)].address_word
    )
    fixed = (
        register if isinstance(register, int) else TileWriter(fit.target, fit.tile).patch_address(0)
    )
    varying = None if isinstance(register, int) else register
    at(aiex.NpuAddressPatchOp(fixed, varying, source.argument, math_.add(distance, source.offset)))
    if op.offset_parameter is not None:
        raise error(
            op, "this parameter has no index yet", help="run --aie-lower-scratchpad-parameters"
        )
    if op.offset_state_table_idx is not None:
        at(aiex.NpuUpdateFromScratchpadOp(op.offset_state_table_idx, "mul", fit.bits // 8, fixed))


def _start(op: Operation, task: Task) -> None:
    tile = aie.position_of(task.tile)
    head = _id_of(task, children(task, aie.DMABDOp)[0])
    repeats: Scalar = task.repeat_count_val or task.repeat_count
    if isinstance(repeats, int):
        Fitter(task, aie.target_of(task), tile, 32).repeat_count(repeats)
    push = aiex.NpuPushQueueOp(*tile, task.direction, task.channel, task.issue_token, repeats, head)
    Builder.before(op)(push)
    erase(op)


def _await(op: Operation, task: Task) -> None:
    if not task.issue_token:
        raise error(
            op,
            "this waits for a task that gives no token, so it would wait for ever",
            note(task, "the task is set up here"),
            help="set the task up with issue_token = true, or in IRON with wait=True",
        )
    Builder.before(op)(aiex.NpuSyncOp(*aie.position_of(task.tile), task.direction, task.channel))
    erase(op)
