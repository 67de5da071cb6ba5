"""Jumps between the blocks of a core or a function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aie.ir import Block, Operation
from aie.ir._values import I1, coerce, dense_array


def br(dest_operands: Sequence[Any], dest: Block, **place: Any) -> Operation:
    return Operation("cf.br", {"operands": dest_operands, "successors": [dest]}, **place)


def cond_br(
    condition: Any,
    true_dest_operands: Sequence[Any],
    false_dest_operands: Sequence[Any],
    true_dest: Block,
    false_dest: Block,
    **place: Any,
) -> Operation:
    groups = [coerce(condition, I1, "a condition")], true_dest_operands, false_dest_operands
    fields = {
        "operands": [value for group in groups for value in group],
        "successors": [true_dest, false_dest],
        "operandSegmentSizes": dense_array("i32", [len(group) for group in groups]),
    }
    return Operation("cf.cond_br", fields, **place)


BranchOp, CondBranchOp = br, cond_br
