"""`--aie-assign-runtime-sequence-bd-ids`: a descriptor is a task's from its set-up to its end."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Block, Operation, Region, SSAValue

from tilewright.diagnostics import DesignError
from tilewright.frozen import frozen
from tilewright.ir import error, note
from tilewright.ir.builder import Builder, Symbols, children, contains, descendants, erase, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.rolls import failure_in_row, rows_of, steps_of
from tilewright.rolling import OUTSIDE
from tilewright.target import Direction, Tile

Task = aiex.DMAConfigureTaskOp


def assign_task_ids(device: aie.DeviceOp) -> None:
    """Gives the descriptors of each task ids that no live task has."""
    resident: dict[Tile, set[int | None]] = defaultdict(set)
    for program in children(device, aie.TileDMA):
        resident[program.position].update(bd.bd_id for bd in descendants(program, aie.DMABDOp))
    symbols = Symbols(device)
    for sequence in children(device, aie.RuntimeSequenceOp):
        ops = list(walk(sequence))
        if any(isinstance(op, aiex.DMABdPoolPopOp) for op in ops):
            continue  # Its descriptors are drawn while the instructions are built.
        ledger = _Ledger(device, resident, set(_named_ids(ops, symbols)))
        for op in children(sequence, Operation):
            ledger.visit(op)


def _named_ids(ops: list[Operation], symbols: Symbols) -> Iterator[tuple[Tile, int]]:
    """The descriptors that other ops pick by number. Tasks take these only as a last resort."""
    for op in ops:
        if isinstance(op, aiex.NpuWriteBdOp):
            yield Tile(op.column, op.row), op.bd_id
        elif isinstance(op, aiex.NpuDmaMemcpyNdOp):
            if channel := symbols.find(op.metadata, aie.ShimDMAAllocationOp):
                yield aie.position_of(channel.tile), op.id


def task_of(op: aiex.TaskUse) -> Task:
    task = op.task.owner
    if not isinstance(task, Task):
        hint = "run --aie-materialize-bd-chains and --aie-substitute-shim-dma-allocations first"
        raise error(
            op, f"the operand of {op.name} must come from aiex.dma_configure_task", help=hint
        )
    return task


@frozen
class _Needs:
    """What a task op asks for, read once however often a roll repeats it."""

    op: Task
    tile: Tile
    channel: tuple[Tile, Direction, int]
    gives_token: bool
    fixed_ids: tuple[int | None, ...]
    usable: Sequence[int]
    choices: Sequence[int]  # Those of `usable` that it may be given, the best first.


@dataclass(eq=False, slots=True)
class _Holder:
    """One making of a task. `op` is the task op that has its ids."""

    needs: _Needs
    op: Task
    ids: tuple[int, ...] = ()
    freed: bool = False


class _Ledger:
    def __init__(
        self,
        device: aie.DeviceOp,
        resident: dict[Tile, set[int | None]],
        named: set[tuple[Tile, int]],
    ) -> None:
        self.target, self.resident, self.named = device.target, resident, named
        self.owners: dict[Tile, dict[int, _Holder]] = defaultdict(dict)
        self.tokens: Counter[tuple[Tile, Direction, int]] = Counter()
        self.holders: dict[Task, _Holder] = {}

    def visit(self, op: Operation) -> None:
        if isinstance(op, Task):
            self.holders[op] = holder = self._take(self._needs(op))
            _give(op, holder.ids)
        elif isinstance(op, aiex.TaskUse):
            self._use(op, self._holder_for(op))
            if isinstance(op, aiex.DMAFreeTaskOp):
                erase(op)
        elif isinstance(op, aiex.RolledOp):
            self._visit_rows(op)
        elif op.name.startswith("scf.") and contains(op, Task, aiex.TaskUse):
            raise error(
                op,
                "this depends on a run-time value, so its tasks cannot get fixed descriptors",
                help="make its bounds constant, or run --aie-lower-dynamic-bd-pool first",
            )
        else:
            for inner in children(op, Operation):
                self.visit(inner)

    def _holder_for(self, op: aiex.TaskUse) -> _Holder:
        if (task := task_of(op)) not in self.holders:
            raise error(op, "this task has not been set up by now")
        return self.holders[task]

    def _visit_rows(self, rolled: aiex.RolledOp) -> None:
        """Rewrites a roll with a step for each op and the ids that it has in some turn."""
        steps, at = steps_of(rolled), Builder.at_end(Block(), rolled)
        needs = [self._needs(s[-1]) if isinstance(s[-1], Task) else None for s in steps]
        is_use = [isinstance(step[-1], aiex.TaskUse) for step in steps]
        variants: dict[Hashable, tuple[int, Operation]] = {}
        holders: dict[int, _Holder] = {}
        rows = array("q")
        for row, (step, number, lines) in enumerate(rows_of(rolled)):
            op: Any = steps[step][-1]
            holder: _Holder | None = None
            key: Hashable = step
            try:
                if wanted := needs[step]:
                    holder = holders[row] = self._take(wanted)
                    key = step, holder.ids
                elif is_use[step]:
                    holder = self._holder_for(op) if number == OUTSIDE else holders[number]
                    self._use(op, holder)
                    key, number = (step, holder.op), OUTSIDE
            except DesignError as failure:
                raise failure_in_row(failure, lines) from None
            if type(op) is aiex.DMAFreeTaskOp:
                continue
            if key not in variants:
                values: dict[SSAValue, SSAValue] = {}
                if holder and is_use[step]:
                    values[op.task] = holder.op.result
                variants[key] = len(variants), [at.place(i.clone(values)) for i in steps[step]][-1]
                if holder and wanted:
                    _give(variants[key][1], holder.ids)
            variant, op = variants[key]
            if holder and wanted:
                holder.op = op
            rows.extend((variant, number, lines))
        if rows:
            Builder.before(rolled)(aiex.RolledOp(rows, Region(at.block)))
        erase(rolled)

    def _use(self, op: aiex.TaskUse, holder: _Holder) -> None:
        needs, kind = holder.needs, type(op)
        if kind is aiex.DMAStartTaskOp:
            self.tokens[needs.channel] += needs.gives_token
            return
        if kind is aiex.DMAFreeTaskOp:
            if holder.freed:
                origin = note(needs.op, "it is set up here")
                raise error(op, "this task has been freed already", origin)
            holder.freed = True
        elif needs.gives_token:
            if not self.tokens[needs.channel]:
                tile, direction, channel = needs.channel
                raise error(
                    op,
                    f"this waits for ever: no token is due from {direction.name} channel "
                    f"{channel} of tile {tile}",
                    note(needs.op, "the task is set up here"),
                    help="start the task before waiting for it, and wait once for each start",
                )
            self.tokens[needs.channel] -= 1
        owners = self.owners[needs.tile]
        for bd_id in holder.ids:
            if owners.get(bd_id) is holder:
                del owners[bd_id]

    def _needs(self, task: Task) -> _Needs:
        tile = aie.position_of(task.tile)
        usable = self.target.descriptors_for(tile, task.channel)
        choices = [n for n in usable if n not in self.resident[tile]]
        choices.sort(key=lambda n: (tile, n) in self.named)
        fixed = tuple(bd.bd_id for bd in children(task, aie.DMABDOp))
        channel = tile, task.direction, task.channel
        return _Needs(task, tile, channel, task.issue_token, fixed, usable, choices)

    def _take(self, needs: _Needs) -> _Holder:
        holder, owners, task = _Holder(needs, needs.op), self.owners[needs.tile], needs.op
        for bd_id in needs.fixed_ids:
            if bd_id in owners:
                message = f"descriptor {bd_id} of tile {needs.tile} still belongs to another task"
                other = note(owners[bd_id].needs.op, "await or free this one first")
                raise error(task, message, other)
            if bd_id is not None:
                owners[bd_id] = holder
        for bd_id in needs.fixed_ids:
            if bd_id is None:
                bd_id = next((n for n in needs.choices if n not in owners), None)
            if bd_id is None:
                raise error(
                    task,
                    f"all {len(needs.usable)} descriptors open to this task on tile {needs.tile} "
                    "are taken",
                    help="finish a task group, or await or free earlier tasks, before this one; "
                    "--reclaim-runtime-bds is not supported",
                )
            owners[bd_id] = holder
            holder.ids += (bd_id,)
        return holder


def _give(task: Operation, ids: tuple[int, ...]) -> None:
    for bd, bd_id in zip(children(task, aie.DMABDOp), ids, strict=True):
        bd.bd_id = bd_id
