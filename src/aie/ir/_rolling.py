"""Rolling up the record of a long sequence as it grows, so that its memory stays small."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable
from typing import Any

from aie.ir._graph import Block, InsertionPoint, Record, Value, current_location
from tilewright import rolling
from tilewright.diagnostics import Location
from tilewright.rolling import ALIGNMENT, OUTSIDE, ROW

_UNSETTLED = 64  # The latest ops may still be filled, or have others put before them.
_ATOMS = frozenset((int, str, bool))
_OPENS = dict.fromkeys(rolling.TASKS, 1) | {"aiex.dma_await_task": -1, "aiex.dma_free_task": -1}


def _hashable(field: Any) -> Hashable:
    if type(field) in _ATOMS:
        return field  # type: ignore[no-any-return]
    if type(field) is tuple:
        return field if _ATOMS.issuperset(map(type, field)) else tuple(map(_hashable, field))
    return (Value, id(field)) if isinstance(field, Value) else repr(field)


def _parts(op: Record) -> list[Record] | None:
    """The op and those inside it, if it can be rolled."""
    if op.name in rolling.TASKS and len(blocks := op.regions[0].blocks) == 1:
        inner = blocks[0].operations
        if len(inner) == 2 and (inner[0].name, inner[1].name) == ("aie.dma_bd", "aie.end"):
            return [op, *inner]
    return [op] if op.name in rolling.ROLLED_OPS else None


def _offset_of(transfer: Record) -> int | None:
    """Where a transfer starts in the host's buffer, if rows may move it."""
    fields = transfer.attributes
    if transfer.name == "aie.dma_bd":
        buffer, starts, strides = fields.get("buffer"), (fields.get("offset", 0),), (1,)
        others = (fields.get("len", 0), *fields.get("sizes", ()), *fields.get("strides", ()))
    elif transfer.name == "aiex.npu.dma_memcpy_nd":
        buffer = fields.get("memref")
        starts, strides = fields.get("offsets", ()), fields.get("strides", ())
        others = fields.get("sizes", ())
    else:
        return None
    if {*map(type, others)} - {int} or min(others, default=0) < 0:
        return None
    is_argument = isinstance(getattr(buffer, "owner", None), Block)
    return rolling.offset_of(starts, strides) if is_argument else None


def _dismantle(task: Record, step: Record) -> None:
    """Without its cycles, a task is freed at once, which costs far less than collecting it."""
    task.body.blocks[0].operations.clear()
    task.regions, task.result.owner = [], step


class Roll(Record):
    """The record of an `aiex.rolled`. Its block holds one op for each step."""

    def __init__(self, first: Record, into: Block) -> None:
        super().__init__("aiex.rolled", {}, (), 1, first.location, InsertionPoint(into))
        self.rows: array[int] = array("q")
        self.steps = self.body.blocks.append().operations
        self.attributes["rows"] = self.rows
        self._known: dict[Hashable, tuple[int, int]] = {}
        self.remembered: dict[Hashable, tuple[int, int]] = {}
        """Steps by their keys in `repeatable`, each with the number that its rows count from."""

    def add(self, parts: list[Record], position: int) -> None:
        op, number = parts[0], OUTSIDE
        task = op.attributes.get("task")
        if isinstance(task, Value) and task.rolled and task.rolled.roll is self:
            number = task.rolled.row
            op.attributes["task"] = self.steps[self.rows[ROW * number]].results[0]
        offset = _offset_of(parts[len(parts) > 1]) if task is None else None
        moving = () if offset is None else ("offset", "offsets")
        key: list[Hashable] = [None if offset is None else offset % ALIGNMENT]
        for part in parts:
            key += part.name, part.location, part.defect
            for name, field in part.attributes.items():
                if name not in moving:
                    key += name, field if type(field) in _ATOMS else _hashable(field)
        step, first = self._known.setdefault(tuple(key), (len(self.steps), offset or 0))
        if step == len(self.steps):
            self.steps.append(op)
        elif op.regions:
            _dismantle(op, self.steps[step])
        for result in op.results:
            result.rolled = Value.Rolled(self, len(self.rows) // ROW, position)
        self.rows.extend((step, number if task is not None else (offset or 0) - first, 0))

    def repeat(self, step: int, number: int, at: Location | None) -> Value | None:
        """Adds a row for which no op was made, and gives its task if it has one."""
        block, op, task = self.block, self.steps[step], None
        block.refuse_excess(at)
        if op.results:
            task = Value.of(op.results[0].type, op)
            position = len(block.operations) + block.rolled_away
            task.rolled = Value.Rolled(self, len(self.rows) // ROW, position)
        self.rows.extend((step, number, 0))
        block.rolled_away += 1
        block.open_tasks += _OPENS.get(op.name, 0)
        return task


def repeatable(key: Hashable, subject: int | Value, make: Callable[[], Record]) -> Any:
    """Makes an op and gives its result. Far into a sequence, its like needs only a row.

    Ops with one `key` differ at most in `subject`: a transfer's offset, or the task that is used.
    """
    point = InsertionPoint.active()
    block, ops = point.block, point.block.operations
    if not block.settled or point.before is not None:
        return next(iter(make().results), None)
    at = current_location()
    if isinstance(roll := ops[-1], Roll) and (alike := _likeness(roll, subject)):
        if found := roll.remembered.get((key, at, alike[0])):
            return roll.repeat(found[0], alike[1] - found[1], at)
    op = make()
    roll_up(block, is_complete=True)
    if isinstance(roll := ops[-1], Roll) and (alike := _likeness(roll, subject)):
        step, number, _ = roll.rows[-ROW:]
        parts = _parts(roll.steps[step])
        if parts and (isinstance(subject, Value) or _offset_of(parts[1]) is not None):
            roll.remembered[key, at, alike[0]] = step, alike[1] - number
    return next(iter(op.results), None)


def _likeness(roll: Roll, subject: int | Value) -> tuple[int, int] | None:
    """What rows of one step have in common, and the number by which they differ."""
    if not isinstance(subject, Value):
        return (subject % ALIGNMENT, subject) if 0 <= subject < rolling.OFFSETS else None
    if subject.rolled and subject.rolled.roll is roll:
        return roll.rows[ROW * subject.rolled.row], subject.rolled.row
    return None


def roll_up(block: Block, *, is_complete: bool = False) -> None:
    """Rolls the ops that have come since the last time."""
    ops = block.operations
    start = max(block.settled, rolling.PLAIN_OPS)
    end = len(ops) if is_complete else len(ops) - _UNSETTLED
    due, latest = ops[start:end], ops[end:]
    position = start + block.rolled_away
    del ops[start:]
    block.settled = len(ops) + len(due)  # Adding a Roll must not start this again.
    for offset, op in enumerate(due):
        block.open_tasks += _OPENS.get(op.name, 0)
        if (parts := _parts(op)) is None:
            ops.append(op)
        else:
            roll = ops[-1] if ops and isinstance(ops[-1], Roll) else Roll(op, block)
            roll.add(parts, position + offset)
    block.rolled_away += start + len(due) - len(ops)
    block.settled = len(ops)
    ops += latest
