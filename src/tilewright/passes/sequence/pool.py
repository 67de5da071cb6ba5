"""`--aie-lower-dynamic-bd-pool`: descriptors for tasks under run-time control flow.

Which descriptors are free then depends on the sequence's arguments, so the instruction builder
keeps a pool for each tile. Each task draws its id from there, and the id travels beside the task
through loops and branches until the task is freed.
"""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.dialects.builtin import i32
from xdsl.ir import BlockArgument, Operation, OpResult, Region, SSAValue

from tilewright.ir import error
from tilewright.ir.builder import Builder, children, contains, descendants, erase, replace, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.rolls import unroll_all
from tilewright.passes.sequence.dynamic import configuring_op, origins

Task = aiex.DMAConfigureTaskOp


def draw_from_pool(device: aie.DeviceOp) -> None:
    """In sequences with run-time loops or branches, draws each task's descriptor from a pool."""
    for sequence in children(device, aie.RuntimeSequenceOp):
        control = [op for op in walk(sequence) if op.regions and op.name.startswith("scf.")]
        if not any(contains(op, Task, aiex.TaskUse) for op in control):
            continue
        unroll_all(sequence)
        for op in control:
            if not isinstance(op, scf.ForOp | scf.IfOp):
                raise error(
                    op, f"a sequence with tasks may use scf.for and scf.if, but not {op.name}"
                )
        for op in reversed(control):
            _add_room_for_ids(op)
        ids: dict[SSAValue, SSAValue] = {
            task.result: _draw(task) for task in descendants(sequence, Task)
        }
        _pass_ids(sequence, ids)
        for free in descendants(sequence, aiex.DMAFreeTaskOp):
            tile = aie.position_of(configuring_op(free).tile)
            Builder.before(free)(aiex.DMABdPoolPushOp(*tile, _id_of(free.task, ids)))
            erase(free)


def _draw(task: Task) -> SSAValue:
    bds = children(task, aie.DMABDOp)
    if len(bds) > 1:
        raise error(task, "under run-time control flow, a task can have only one descriptor")
    if bds and bds[0].bd_id is not None:
        raise error(bds[0], "under run-time control flow, a descriptor cannot have a fixed id")
    task.bd_id_val = Builder.before(task)(aiex.DMABdPoolPopOp(*aie.position_of(task.tile))).result
    return task.bd_id_val


def _task_places(op: Operation) -> list[int]:
    """Which results of a loop or branch are tasks."""
    candidates = (value for value in op.results if value.type != i32)
    return [value.index for value in candidates if any(isinstance(o, Task) for o in origins(value))]


def _add_room_for_ids(op: Operation) -> None:
    """Gives a loop or branch an i32 result after its own for each task that it passes on."""
    if not (count := len(_task_places(op))):
        return
    at = Builder.before(op)
    blanks = [at.constant(0, i32)] * count
    regions = [op.detach_region(region) for region in op.regions]
    for region in regions:
        if last := region.block.last_op:
            last.operands = [*last.operands, *blanks]
    if isinstance(op, scf.ForOp):
        for _ in blanks:
            regions[0].block.insert_arg(i32, len(regions[0].block.args))
    wider = type(op).create(
        operands=[*op.operands, *(blanks if isinstance(op, scf.ForOp) else [])],
        result_types=[*op.result_types, *[i32] * count],
        regions=regions,
    )
    replace(op, *at(wider).results[: len(op.results)])


def _id_of(task: SSAValue, ids: dict[SSAValue, SSAValue]) -> SSAValue:
    if task in ids:
        return ids[task]
    assert isinstance(task, OpResult | BlockArgument)
    op = task.op if isinstance(task, OpResult) else task.block.parent_op()
    assert op is not None
    places = _task_places(op)
    from_end = places.index(task.index - isinstance(task, BlockArgument)) - len(places)
    return (op.results if isinstance(task, OpResult) else task.block.args)[from_end]


def _pass_ids(sequence: aie.RuntimeSequenceOp, ids: dict[SSAValue, SSAValue]) -> None:
    for op in walk(sequence):
        places = _task_places(op) if isinstance(op, scf.ForOp | scf.IfOp) else []
        givers = [last for region in op.regions if places and (last := _last_op(region))]
        for giver in [*givers, *([op] if places and isinstance(op, scf.ForOp) else [])]:
            first = len(giver.operands) - len(op.results)
            for slot, place in enumerate(places, len(giver.operands) - len(places)):
                task = giver.operands[first + place]
                if not all(isinstance(origin, Task) for origin in origins(task)):
                    raise error(
                        op, "this passes on a task in some cases, and something else in others"
                    )
                giver.operands[slot] = _id_of(task, ids)
        for place in places:
            tasks = [task for task in origins(op.results[place]) if isinstance(task, Task)]
            if len({(task.tile, task.direction, task.channel) for task in tasks}) > 1:
                raise error(
                    op, "this passes on tasks of different channels, depending on a run-time value"
                )


def _last_op(region: Region) -> Operation | None:
    return region.block.last_op if region.blocks else None
