"""Rough cycles that a core computes for each load or store, from which schedules are compared."""

from __future__ import annotations

import math

from tilewright.triton import lanes, scalars
from tilewright.triton.axes import Kernel, Tiling
from tilewright.triton.core_products import PIECES, product_shape, suits_multiplier
from tilewright.triton.layout import ASSUMED_ITERATIONS
from tilewright.triton.steering import ACCESSES, has_access
from tilewright.triton.strips import LANES
from tilewright.triton.ttir import Block, Op

# For one element on the scalar unit, which has no floating point.
_INTEGER, _FLOAT, _FUNCTION = 10, 200, 2000
_ROUNDING = {"bf16": 10, "f16": 200}  # For one vector.
_STRIP_START = 8  # A function on strips takes as long to start as for so many vectors.
_ACCESS, _ACCESS_VECTOR = 100, 10
_PRODUCTS_A_CYCLE = {"i8": 128, "bf16": 32}


def _elementwise(op: Op, count: int) -> int:
    if count > 1 and (found := lanes.formula(op)):
        rounding = 0 if found.is_exact else _ROUNDING.get(op.result.element, 0)
        start = found.is_on_strips * _STRIP_START * found.cycles
        return -(-count // LANES) * (found.cycles + rounding) + start
    if not any(scalars.is_float(value.element) for value in (*op.operands, op.result)):
        return count * _INTEGER
    return count * (_FLOAT if op.name.startswith("arith.") else _FUNCTION)


def _product(kernel: Kernel, tiling: Tiling, op: Op) -> int:
    """For one step along K."""
    products = math.prod(kernel.tile(op.result, tiling)) * product_shape(kernel, tiling, op)[1]
    element = op.operands[0].element
    if not suits_multiplier(kernel, tiling, op):
        return products * (2 * _FLOAT if scalars.is_float(element) else _INTEGER)
    return products * PIECES.get(element, 1) ** 2 // _PRODUCTS_A_CYCLE.get(element, LANES)


def _own_cycles(kernel: Kernel, tiling: Tiling, op: Op) -> int:
    values = [*op.results, *op.operands] if op.name in scalars.ELEMENTWISE else op.operands
    if op in kernel.formulas or op.name == "instance" or not values:
        return 0
    count = math.prod(kernel.tile(values[0], tiling))
    if op.name in ACCESSES:
        return _ACCESS + count * _ACCESS_VECTOR // LANES
    if op.name == "tt.dot":
        return _product(kernel, tiling, op)
    if op.name in ("tt.reduce", "tt.scan"):
        steps = [inner for inner in op.regions[0].ops if inner.name in scalars.ELEMENTWISE]
        if op.name == "tt.reduce" and lanes.can_reduce(op):
            return sum(_elementwise(inner, count + 10 * LANES) for inner in steps)
        return count * sum(_elementwise(inner, 1) for inner in steps)
    return _elementwise(op, count) if op.name in scalars.ELEMENTWISE else 0


def cycles_by_access(kernel: Kernel, tiling: Tiling) -> dict[Op, int]:
    """A block's work is shared out among its accesses, whose executions are known at a launch."""
    found: dict[Op, int] = {}

    def unclaimed(block: Block, cycles: int = 0) -> int:
        for op in block.ops:
            own = _own_cycles(kernel, tiling, op)
            if op.name == "tt.dot" and has_access(op):
                own = unclaimed(op.regions[0], own)
            elif op.name not in ("tt.reduce", "tt.scan"):
                times = ASSUMED_ITERATIONS if op.name in ("scf.for", "scf.while") else 1
                own += times * sum(map(unclaimed, op.regions))
            cycles += own
        accesses = [op for op in block.ops if op.name in ACCESSES]
        found.update((op, cycles // len(accesses)) for op in accesses)
        return 0 if accesses else cycles

    unclaimed(kernel.body)
    return found
