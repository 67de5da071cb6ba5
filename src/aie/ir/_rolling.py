"""Rolling up the record of a long sequence as it grows, so that its memory stays small."""

from __future__ import annotations

from array import array
from collections.abc import Hashable
from typing import Any

from aie.ir._graph import Block, InsertionPoint, Record, Value
from tilewright import rolling
from tilewright.rolling import ALIGNMENT, OUTSIDE, ROW

_UNSETTLED = 64  # The latest ops may still be filled, or have others put before them.


def _hashable(field: Any) -> Hashable:
    if type(field) in (int, str, bool):
        return field  # type: ignore[no-any-return]
    if isinstance(field, tuple):
        return tuple(map(_hashable, field))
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
    if not all(type(number) is int and number >= 0 for number in (*starts, *strides, *others)):
        return None
    is_argument = isinstance(getattr(buffer, "owner", None), Block)
    if not is_argument or len(starts) != len(strides) or strides[-1:] != (1,):
        return None
    offset: int = sum(start * stride for start, stride in zip(starts, strides, strict=True))
    return offset if offset < 1 << 31 else None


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
        offset = _offset_of(parts[len(parts) > 1])
        moving = () if offset is None else ("offset", "offsets")
        key: list[Hashable] = [None if offset is None else offset % ALIGNMENT]
        for part in parts:
            key += part.name, part.location, part.defect
            key += [(k, _hashable(v)) for k, v in part.attributes.items() if k not in moving]
        step, first = self._known.setdefault(tuple(key), (len(self.steps), offset or 0))
        if step == len(self.steps):
            self.steps.append(op)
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
        if (parts := _parts(op)) is None:
            ops.append(op)
        else:
            roll = ops[-1] if ops and isinstance(ops[-1], Roll) else Roll(op, block)
            roll.add(parts, position + offset)
    block.rolled_away += start + len(due) - len(ops)
    block.settled = len(ops)
    ops += latest
