"""Structured control flow whose course is known: trip counts, taken branches, and inlining."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region, SSAValue

from tilewright.ir.builder import Builder, replace
from tilewright.ir.fields import constant_of


def iterations(loop: scf.ForOp) -> range | None:
    """The values of the loop's variable, if its bounds are constant."""
    start, stop, step = (constant_of(bound) for bound in (loop.lb, loop.ub, loop.step))
    if start is None or stop is None or step is None or step <= 0:
        return None
    return range(start, stop, step)


def trip_count(values: range) -> int:
    """As `len`, which refuses the ranges of loops meant to run for ever."""
    return max(0, -((values.start - values.stop) // values.step))


def taken_region(op: scf.IfOp | scf.IndexSwitchOp, selector: int) -> Region:
    if isinstance(op, scf.IfOp):
        return op.true_region if selector else op.false_region
    cases = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
    return cases.get(selector, op.default_region)


def inline_region(op: Operation, region: Region) -> list[Operation]:
    """Replaces `op` by the ops of one of its regions, and returns those."""
    ops = list(region.block.ops) if region.blocks else []
    yielded = tuple(ops.pop().operands) if ops else ()
    builder = Builder.before(op)
    for moved in ops:
        builder.place(region.block.detach_op(moved))
    replace(op, *yielded)
    return ops


def clone_body(body: Block, arguments: Sequence[SSAValue], builder: Builder) -> list[SSAValue]:
    """Inserts a copy of a loop's body for the given arguments; returns what the copy yields."""
    mapping: dict[SSAValue, SSAValue] = dict(zip(body.args, arguments, strict=True))
    *ops, terminator = body.ops
    for op in ops:
        builder.place(op.clone(mapping, clone_name_hints=False))
    return [mapping.get(value, value) for value in terminator.operands]


def peel(
    loop: scf.ForOp, values: range, carried: Sequence[SSAValue], at: Builder
) -> list[SSAValue]:
    """Inserts the loop's iterations for `values`; returns the carried values after them."""
    results = list(carried)
    for value in values:
        variable = at.constant(value, loop.lb.type)  # type: ignore[arg-type]
        results = clone_body(loop.body.block, [variable, *results], at)
    return results
