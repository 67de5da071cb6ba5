"""Loops and branches that run on the device. A block that yields nothing needs no `yield_`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aie._errors import misuse, wrong_type
from aie.ir import InsertionPoint, Operation, Region, Type, Value
from aie.ir._graph import as_value
from aie.ir._meaning import bounds
from aie.ir._traced import TracedBlock
from aie.ir._values import I1, INDEX, ScalarValue, coerce, dense_array, standard_op


class ForOp(Operation):
    def __init__(
        self, lower_bound: Any, upper_bound: Any, step: Any, iter_args: Any = None, **place: Any
    ) -> None:
        if isinstance(step, int) and step <= 0:
            raise misuse(f"a loop on the device counts upward, so its step cannot be {step}")
        ends = [coerce(bound, INDEX, "a loop bound") for bound in (lower_bound, upper_bound, step)]
        carried = [ScalarValue(value) for value in iter_args or ()]
        types = [value.type for value in carried]
        super().__init__("scf.for", {"operands": ends + carried}, types, 1, **place)
        self.induction_variable, *self.inner_iter_args = (
            self.regions[0].blocks.append(INDEX, *types).arguments
        )

    @property
    def body(self) -> Any:
        return self.regions[0].blocks[0]


class IfOp(Operation):
    def __init__(
        self, cond: Any, results_: Sequence[Type] = (), *, has_else: bool = False, **place: Any
    ) -> None:
        has_else = place.pop("hasElse", has_else)
        cond = as_value(cond)
        if isinstance(cond, ScalarValue) and cond.type != I1:
            cond = cond != 0
        fields = {"operands": [coerce(cond, I1, "a condition")]}
        super().__init__("scf.if", fields, results_, 2, **place)
        self.thenRegion, self.elseRegion = self.regions
        self.then_block = self.thenRegion.blocks.append()
        self.else_block = self.elseRegion.blocks.append() if has_else else None


class WhileOp(Operation):
    """The caller adds a block to each region: `before` ends in `condition`, `after` in `yield_`."""

    def __init__(self, results_: Sequence[Type], inits: Sequence[Any], **place: Any) -> None:
        super().__init__("scf.while", {"operands": inits}, results_, 2, **place)

    @property
    def before(self) -> Region:
        return self.regions[0]

    @property
    def after(self) -> Region:
        return self.regions[1]


def condition(condition: Any, args: Sequence[Any], **place: Any) -> Operation:
    """Passes `args` to the loop's body if `condition` holds, and else makes them its results."""
    operands = [coerce(condition, I1, "a condition"), *args]
    return Operation("scf.condition", {"operands": operands}, **place)


ConditionOp = condition


class IndexSwitchOp(Operation):
    """The first region is the default. With `num_caseRegions`, the caller adds the blocks."""

    def __init__(
        self,
        results: Sequence[Type],
        arg: Any,
        cases: Sequence[int],
        num_caseRegions: int | None = None,
        **place: Any,
    ) -> None:
        fields = {"operands": [coerce(arg, INDEX, "a switch")], "cases": dense_array("i64", cases)}
        super().__init__("scf.index_switch", fields, results, 1 + len(cases), **place)
        for region in self.regions if num_caseRegions is None else ():
            region.blocks.append()

    @property
    def defaultRegion(self) -> Any:
        return self.regions[0]

    @property
    def caseRegions(self) -> Any:
        return self.regions[1:]

    @property
    def default_block(self) -> Any:
        return self.regions[0].blocks[0]

    def case_block(self, number: int) -> Any:
        return self.regions[1 + number].blocks[0]


def yield_(results_: Any = (), *more: Any, **ignored: object) -> Any:
    values = [*results_, *more] if isinstance(results_, list | tuple) else [results_, *more]
    return standard_op("scf.yield", values)


YieldOp = yield_


def for_(
    start: Any, stop: Any = None, step: Any = None, iter_args: Any = None, **place: Any
) -> Iterator[Any]:
    """Like `range`, but the body is recorded once and repeated by the device.

    With `iter_args` it gives (index, carried values, results) instead of the index.
    """
    place.pop("insert_yield", None)
    start, stop = (0, start) if stop is None else (start, stop)
    for bound in (start, stop, step or 1):
        if not isinstance(as_value(bound), Value) and not hasattr(bound, "__index__"):
            raise wrong_type(f"a loop bound must be an integer, not {bound!r}", "divide with //")
    loop = ForOp(start, stop, 1 if step is None else step, iter_args, **place)
    index, carried = loop.induction_variable, loop.inner_iter_args
    loop.defect = "the device cannot leave this loop by `break` or `return`; use `with if_(...)`"
    first, last = bounds(index)
    traced = TracedBlock(sys._getframe(1) if last - first >= bounds(loop.operands[2])[0] else None)
    if not carried:
        traced.check_pairing()
    with InsertionPoint(loop.body):
        if len(carried) > 1:
            yield index, tuple(carried), tuple(loop.results)
        else:
            yield (index, carried[0], loop.result) if carried else index
    loop.defect = None
    traced.end_loop()


@contextmanager
def if_(cond: Any, hasElse: bool = True, insert_yield: bool = True, **place: Any) -> Iterator[IfOp]:
    """The device runs the block if `cond` holds. Pass the result to `else_` for the other case."""
    branch = IfOp(cond, **place)
    traced = TracedBlock(sys._getframe(1))
    traced.check_exits()
    with InsertionPoint(branch.then_block):
        yield branch
    traced.end_branch()


@contextmanager
def else_(if_op: IfOp, insert_yield: bool = True) -> Iterator[None]:
    if_op.else_block = if_op.else_block or if_op.elseRegion.blocks.append()
    traced = TracedBlock(sys._getframe(1))
    traced.check_exits()
    with InsertionPoint.at_block_terminator(if_op.else_block):
        yield
    traced.end_branch()


range_ = for_
