"""Which of the host's buffers a memref in a sequence is a part of, and where in it."""

from __future__ import annotations

from typing import Any, NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import BlockArgument, Operation, SSAValue

from tilewright.ir import error
from tilewright.ir.dialects import aie
from tilewright.ir.fields import constant_of
from tilewright.ir.types import element_bits

_SAME_START = ("memref.cast", "memref.collapse_shape", "memref.expand_shape")


class HostBuffer(NamedTuple):
    argument: int
    offset: int  # In bytes.


def _entries(static: Any, dynamic: Any) -> list[int | None]:
    values = iter(dynamic)
    return [constant_of(next(values)) if n == DYNAMIC_INDEX else n for n in static.get_values()]


def host_buffer(user: Operation, value: SSAValue) -> HostBuffer | None:
    """None if `value` does not stem from an argument of a sequence."""
    if isinstance(value, BlockArgument):
        is_argument = isinstance(value.block.parent_op(), aie.RuntimeSequenceOp)
        return HostBuffer(value.index, 0) if is_argument else None
    op = value.owner
    assert isinstance(op, Operation)
    views = memref.SubviewOp | memref.ViewOp | memref.ReinterpretCastOp
    if not (isinstance(op, views) or op.name in _SAME_START):
        return None
    if (whole := host_buffer(user, op.operands[0])) is None:
        return None
    terms: list[tuple[int | None, int | None]] = []
    size = element_bits(op.operands[0].type) // 8
    if isinstance(op, memref.ViewOp):
        terms, size = [(constant_of(op.operands[1]), 1)], 1
    elif isinstance(op, memref.ReinterpretCastOp):
        terms = [(_entries(op.static_offsets, op.offsets)[0], 1)]
    elif isinstance(op, memref.SubviewOp):
        source: Any = op.source.type
        terms = list(
            zip(_entries(op.static_offsets, op.offsets), source.get_strides(), strict=True)
        )
        if any(stride != 1 for stride in _entries(op.static_strides, op.strides)):
            raise error(user, "a view of a host buffer must have strides of 1")
    if any(None in term for term in terms):
        raise error(user, "a view of a host buffer must start at a constant offset")
    return whole._replace(offset=whole.offset + size * sum((a or 0) * (b or 0) for a, b in terms))
