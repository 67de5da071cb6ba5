"""Rolling up the record of a long sequence as it grows, so that its memory stays small."""

from __future__ import annotations

from array import array
from collections.abc import Hashable
from typing import Any

from aie.ir._graph import Block, InsertionPoint, Record, Value
from tilewright import rolling
from tilewright.rolling import ALIGNMENT, OUTSIDE, ROW

_UNSETTLED = 64  # The latest ops may still be filled, or have others put before them.
_ATOMS = frozenset((int, str, bool))
_ENDINGS = ("aiex.dma_await_task", "aiex.dma_free_task")


def _hashable(field: Any) -> Hashable:
    if type(field) in _ATOMS:
        return field  # type: ignore[no-any-return]
    if type(field) is tuple:
        return field if _ATOMS.issuperset(map(type, field)) else tuple(map(_hashable, field))
    return (Value, id(field)) if isinstance(field, Value) else repr(field)


def _parts(op: Record) -> list[Record] | None:
    """The op and those inside it, if it can be rolled."""
    if op.name in rolling.TASKS and len(op.body.blocks) == 1:
        inner = op.body.blocks[0].operations
        if [part.name for part in inner] == ["aie.dma_bd", "aie.end"]:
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
        starts, strides, others = (fields.get(key, ()) for key in ("offsets", "strides", "sizes"))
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
        block.open_tasks += (op.name in rolling.TASKS) - (op.name in _ENDINGS)
        if (parts := _parts(op)) is None:
            ops.append(op)
        else:
            roll = ops[-1] if ops and isinstance(ops[-1], Roll) else Roll(op, block)
            roll.add(parts, position + offset)
    block.rolled_away += start + len(due) - len(ops)
    block.settled = len(ops)
    ops += latest
