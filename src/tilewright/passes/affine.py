"""Unrolling `affine.for`, which front ends ask for before they hand a module over."""

from __future__ import annotations

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, IndexType, IntegerAttr, ModuleOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from tilewright.ir.builder import Builder, descendants


def unroll_loops(module: ModuleOp, unroll_factor: int = 4) -> None:
    """Unrolls each innermost loop that carries no value, if the factor divides its trip count."""
    for loop in descendants(module, affine.ForOp):
        is_innermost = not any(isinstance(op, affine.ForOp) for op in loop.body.walk())
        if is_innermost and not loop.results and unroll_factor > 1:
            if (trips := _trip_count(loop)) and trips % unroll_factor == 0:
                _unroll(loop, unroll_factor)


def _trip_count(loop: affine.ForOp) -> int | None:
    maps = loop.lowerBoundMap.data, loop.upperBoundMap.data
    if loop.operands or any(len(bound.results) != 1 for bound in maps):
        return None
    first, end = (bound.eval([], [])[0] for bound in maps)
    return len(range(first, end, loop.step.value.data))


def _unroll(loop: affine.ForOp, factor: int) -> None:
    *body, end = loop.body.block.ops
    index, step, at = loop.body.block.args[0], loop.step.value.data, Builder.before(end)
    for copy in range(1, factor):
        shift = AffineMapAttr(AffineMap(1, 0, (AffineExpr.dimension(0) + copy * step,)))
        values: dict[SSAValue, SSAValue] = {index: at(affine.ApplyOp([index], shift)).result}
        for op in body:
            at.place(op.clone(values))
    loop.properties["step"] = IntegerAttr(step * factor, IndexType())
