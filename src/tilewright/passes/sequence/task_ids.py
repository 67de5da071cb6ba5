"""`--aie-assign-runtime-sequence-bd-ids`: a descriptor is a task's from its set-up to its end."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation

from tilewright.ir import error, note
from tilewright.ir.builder import Symbols, children, contains, descendants, erase, walk
from tilewright.ir.dialects import aie, aiex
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
        for op in ops:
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


class _Ledger:
    def __init__(
        self,
        device: aie.DeviceOp,
        resident: dict[Tile, set[int | None]],
        named: set[tuple[Tile, int]],
    ) -> None:
        self.target, self.resident, self.named = device.target, resident, named
        self.owners: dict[Tile, dict[int, Task]] = defaultdict(dict)
        self.tokens: Counter[tuple[Tile, Direction, int]] = Counter()
        self.freed: set[Task] = set()

    def visit(self, op: Operation) -> None:
        if isinstance(op, scf.ForOp | scf.IfOp | scf.WhileOp | scf.IndexSwitchOp):
            if contains(op, Task, aiex.TaskUse):
                raise error(
                    op,
                    "this depends on a run-time value, so its tasks cannot get fixed descriptors",
                    help="make its bounds constant, or run --aie-lower-dynamic-bd-pool first",
                )
        elif isinstance(op, Task):
            self._take(op)
        elif isinstance(op, aiex.TaskUse):
            self._use(op, task_of(op))

    def _use(self, op: aiex.TaskUse, task: Task) -> None:
        tile = aie.position_of(task.tile)
        channel = tile, task.direction, task.channel
        if isinstance(op, aiex.DMAStartTaskOp):
            self.tokens[channel] += task.issue_token
            return
        if isinstance(op, aiex.DMAFreeTaskOp):
            if task in self.freed:
                raise error(op, "this task has been freed already", note(task, "it is set up here"))
            self.freed.add(task)
            erase(op)
        elif task.issue_token:
            if not self.tokens[channel]:
                raise error(
                    op,
                    f"this waits for ever: no token is due from {task.direction.name} channel "
                    f"{task.channel} of tile {tile}",
                    note(task, "the task is set up here"),
                    help="start the task before waiting for it, and wait once for each start",
                )
            self.tokens[channel] -= 1
        self.owners[tile] = {
            n: owner for n, owner in self.owners[tile].items() if owner is not task
        }

    def _take(self, task: Task) -> None:
        tile = aie.position_of(task.tile)
        owners, usable = self.owners[tile], self.target.descriptors_for(tile, task.channel)
        for bd in sorted(children(task, aie.DMABDOp), key=lambda bd: bd.bd_id is None):
            if bd.bd_id is None:
                free = (n for n in usable if n not in owners and n not in self.resident[tile])
                bd.bd_id = min(free, key=lambda n: (tile, n) in self.named, default=None)
            if bd.bd_id is None:
                raise error(
                    task,
                    f"all {len(usable)} descriptors open to this task on tile {tile} are taken",
                    help="finish a task group, or await or free earlier tasks, before this one",
                )
            if bd.bd_id in owners:
                message = f"descriptor {bd.bd_id} of tile {tile} still belongs to another task"
                raise error(task, message, note(owners[bd.bd_id], "await or free this one first"))
            owners[bd.bd_id] = task
