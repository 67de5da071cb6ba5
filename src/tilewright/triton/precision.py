"""Finds the quotients that need not have all the bits of a float32."""

from __future__ import annotations

from collections import defaultdict

from tilewright.triton import lanes
from tilewright.triton.axes import VIEWS
from tilewright.triton.ttir import Block, Op, Value

# A relative error in an operand is no larger in the result.
_KEEPING = {"arith.mulf", "arith.divf", "arith.negf", "math.absf", *VIEWS}


def rough_quotients(body: Block) -> set[Op]:
    """Those of values that are inexact anyway, if they are only scaled and stored as bfloat16."""
    ops, inexact = list(body.walk()), set[Value]()
    users: dict[Value, list[Op]] = defaultdict(list)
    for op in ops:
        found = lanes.formula(op)
        if (found and found.is_approximate) or not inexact.isdisjoint(op.operands):
            inexact.update(op.results)
        for value in op.operands:
            users[value].append(op)
    stored = {op for op in ops if op.name == "tt.store"}
    lenient: set[Op] = set()
    for op in reversed(ops):
        if op.name in VIEWS and stored.issuperset(users[op.result]):
            stored.add(op)
        elif op.name == "arith.truncf" and op.result.element == "bf16":
            lenient |= {op} if stored.issuperset(users[op.result]) else set()
        elif op.name in _KEEPING and op.result.element == "f32":
            lenient |= {op} if lenient.issuperset(users[op.result]) else set()
    return {op for op in lenient if op.name == "arith.divf" and op.result in inexact}
