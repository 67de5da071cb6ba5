"""Making ops and linking them into blocks, in a third of the time that xDSL's own methods take.

This is the one place that fills in the private fields of xDSL's ops, whose version is pinned.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use

OpT = TypeVar("OpT", bound=Operation)

item: Any = tuple.__getitem__
"""Indexes an op's operands or results, whose own method is written in Python."""


def set_up(
    op: Operation,
    operands: Sequence[SSAValue],
    types: Sequence[Attribute],
    properties: dict[str, Attribute],
    regions: Sequence[Region],
) -> None:
    """In place of `Operation.__init__`. What stays empty is the default of the class."""
    op.properties, op.attributes, op.location = properties, {}, UNKNOWN_LOC
    if operands:
        uses: list[Use] = []
        for value in operands:
            following = value.first_use
            value.first_use = use = Use(op, len(uses), None, following)
            if following is not None:
                following._prev_use = use
            uses.append(use)
        op._operands, op._operand_uses = SSAValues(operands), tuple(uses)
    if len(types) == 1:
        op.results = SSAValues((OpResult(types[0], op, 0),))
    elif types:
        op.results = SSAValues(OpResult(type_, op, n) for n, type_ in enumerate(types))
    for region in regions:
        op.add_region(region)


def create(
    kind: type[OpT],
    operands: Sequence[SSAValue] = (),
    types: Sequence[Attribute] = (),
    regions: Sequence[Region] = (),
    **properties: Attribute,
) -> OpT:
    """One of xDSL's own ops, from its parts."""
    op = kind.__new__(kind)
    set_up(op, operands, types, properties, regions)
    op.__post_init__()  # type: ignore[no-untyped-call]  # It adds properties' defaults.
    return op


def link(op: Operation, block: Block, following: Operation | None) -> None:
    """Puts an op that is in no block before `following`, or else at the end."""
    assert op.parent is None and (following is None or following.parent is block)
    previous = block._last_op if following is None else following._prev_op
    op.parent, op._prev_op, op._next_op = block, previous, following
    if previous is None:
        block._first_op = op
    else:
        previous._next_op = op
    if following is None:
        block._last_op = op
    else:
        following._prev_op = op
