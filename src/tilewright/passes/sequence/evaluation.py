"""Follows a sequence's loops and branches with plain numbers, and so makes no ops to fold them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from tilewright import limits, rolling
from tilewright.ir import error
from tilewright.ir.builder import Builder, contains, replace, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.fields import Scalar, folded
from tilewright.ir.rolls import Roller, transfer_in
from tilewright.passes import canonicalize, control_flow
from tilewright.passes.arithmetic import evaluator


class _Values(dict[SSAValue, Scalar]):
    """What each value stands for at the moment: a number, or a value of the unrolled sequence."""

    def __missing__(self, value: SSAValue) -> Scalar:
        self[value] = folded(value)
        return self[value]


class _Evaluation:
    def __init__(self) -> None:
        self.values = _Values()
        self._actions: dict[Block, list[Callable[[], None]]] = {}

    def keeper(self, op: Operation) -> Callable[[], None]:
        """What to do each time that the sequence comes to an op which does not fold."""
        raise NotImplementedError

    def run(self, block: Block) -> None:
        if block not in self._actions:
            ops = (op for op in block.ops if not _is_plain(op))
            self._actions[block] = list(map(self._action, ops))
        for action in self._actions[block]:
            action()

    def _action(self, op: Operation) -> Callable[[], None]:
        keep = self.keeper(op)
        if isinstance(op, scf.ForOp):
            return partial(self._loop, op, keep)
        if isinstance(op, scf.IfOp | scf.IndexSwitchOp):
            return partial(self._branch, op, keep)
        if (compute := evaluator(op)) is not None or op.name == "arith.select":
            return partial(self._fold, op, tuple(op.operands), compute, keep)
        return keep

    def _fold(
        self,
        op: Operation,
        operands: Sequence[SSAValue],
        compute: Callable[[Sequence[int]], int | None] | None,
        keep: Callable[[], None],
    ) -> None:
        inputs: list[Any] = [self.values[value] for value in operands]
        known = [each if type(each) is int else None for each in inputs]
        if compute and None not in known and (number := compute(inputs)) is not None:
            self.values[op.results[0]] = number
        elif (simpler := canonicalize.simpler_value(op, known)) is not None:
            self.values[op.results[0]] = self.values[simpler]
        else:
            keep()

    def _assign(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        self.values.update(zip(targets, [self.values[value] for value in sources], strict=True))

    def _branch(self, op: scf.IfOp | scf.IndexSwitchOp, keep: Callable[[], None]) -> None:
        if not isinstance(selector := self.values[op.operands[0]], int):
            return keep()
        for block in control_flow.taken_region(op, selector).blocks:
            self.run(block)
            self._assign(op.results, _yielded(block))

    def _loop(self, loop: scf.ForOp, keep: Callable[[], None]) -> None:
        start, stop, step = (self.values[bound] for bound in loop.operands[:3])
        if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and step > 0:
            self.iterate(loop, range(start, stop, step))
        else:
            keep()

    def iterate(self, loop: scf.ForOp, turns: range) -> None:
        body = loop.body.block
        (variable, *carried), yielded = body.args, _yielded(body)
        self._assign(carried, loop.iter_args)
        for self.values[variable] in turns:
            self.run(body)
            if carried:
                self._assign(carried, yielded)
        self._assign(loop.results, carried)


def _is_plain(op: Operation) -> bool:
    """Whether there is nothing to do for it: its value, if it has one, is known beforehand."""
    if isinstance(op, arith.ConstantOp):
        return isinstance(folded(op.result), int)
    return isinstance(op, scf.YieldOp)


def _yielded(block: Block) -> Sequence[SSAValue]:
    return tuple(block.last_op.operands) if block.last_op else ()


class _Count(_Evaluation):
    def __init__(self) -> None:
        super().__init__()
        self._room = limits.OPS
        self._loops: list[scf.ForOp] = []
        self._sizes: dict[scf.ForOp, tuple[int, bool]] = {}

    def keeper(self, op: Operation) -> Callable[[], None]:
        return partial(self._enter, op, contains(op, scf.ForOp))

    def _enter(self, op: Operation, has_loops: bool) -> None:
        for result in op.results:
            self.values[result] = result
        for region in op.regions if has_loops else ():
            for block in region.blocks:
                self.values.update(zip(block.args, block.args, strict=True))
                self.run(block)

    def iterate(self, loop: scf.ForOp, turns: range) -> None:
        if loop not in self._sizes:
            self._sizes[loop] = _own_size(loop), contains(loop, scf.ForOp)
        size, has_loops = self._sizes[loop]
        self._loops.append(loop)
        self._room -= control_flow.trip_count(turns) * size
        if self._room < 0:
            message = f"unrolled, this loop makes the sequence longer than {limits.OPS:,} ops"
            hint = "let a transfer's repeat count do the repeating"
            raise error(self._loops[0], message, help=hint)
        if has_loops or loop.results:
            super().iterate(loop, turns)
        self._loops.pop()


def _own_size(op: Operation) -> int:
    """The ops inside, without those in loops."""
    inner = (each for region in op.regions for block in region.blocks for each in block.ops)
    return sum(1 if isinstance(each, scf.ForOp) else 1 + _own_size(each) for each in inner)


def check_length(sequence: aie.RuntimeSequenceOp) -> None:
    """Refuses a sequence whose loops would unroll into too many ops, before any is made."""
    if contains(sequence, scf.ForOp):
        _Count().run(sequence.body.block)


class _Pattern(NamedTuple):
    """What tells the turns of an op apart: `fields`, and a task or else where a transfer starts."""

    fields: Sequence[SSAValue]
    task: SSAValue | None
    starts: Sequence[Scalar]
    strides: Sequence[Scalar]


def _pattern_of(op: Operation) -> _Pattern:
    taken = [value for user in (op, *walk(op)) for value in user.operands]
    if isinstance(op, aiex.TaskUse):
        return _Pattern((), op.task, (), ())
    if (transfer := transfer_in(op)) is None:
        return _Pattern(taken, None, (), ())
    if isinstance(transfer, aie.DMABDOp):
        starts, strides = (transfer.offset or 0,), (1,)
    else:
        starts, strides = transfer.offsets, transfer.strides  # type: ignore[assignment]
    for start in starts:
        if isinstance(start, SSAValue):
            taken.remove(start)
    return _Pattern(taken, None, starts, strides)


class Replay(_Evaluation):
    """Unrolls a loop of a sequence's own block into a `Roller`.

    An op is copied only if the roller has none like it. `settle` folds what is inside a copy.
    """

    def __init__(self, loop: scf.ForOp, roller: Roller, settle: Callable[[Operation], None]):
        super().__init__()
        self._loop_op, self._roller, self._settle = loop, roller, settle

    def unroll(self, turns: range) -> None:
        loop = self._loop_op
        self.iterate(loop, turns)
        values, constants = self._as_values(loop.results, loop)
        replace(loop, *values.values())
        for constant in constants:
            self._roller.take(constant)

    def keeper(self, op: Operation) -> Callable[[], None]:
        if op.name not in rolling.ROLLED_OPS | rolling.TASKS:
            return partial(self._copy, op)
        if any(inner.results and not _is_plain(inner) for inner in walk(op)):
            return partial(self._copy, op)
        return partial(self._repeat, op, _pattern_of(op), object())

    def _repeat(self, op: Operation, pattern: _Pattern, name: object) -> None:
        values, roller = self.values, self._roller
        key = [name, *[values[value] for value in pattern.fields]]
        subject: Scalar | None = None
        if pattern.task is not None:
            subject = values[pattern.task]
        elif pattern.starts:
            starts, strides = (
                [each if type(each) is int else values[each] for each in part]  # type: ignore[index]
                for part in (pattern.starts, pattern.strides)
            )
            if (subject := rolling.offset_of(starts, strides)) is None:
                key += starts
        if pattern.task is not None and isinstance(subject, int):
            self._copy(op)  # It is no task, as a later pass will say.
        elif not roller.repeat(tuple(key), subject):
            if self._copy(op):
                roller.remember(tuple(key), subject)
        elif op.results:
            values[op.results[0]] = roller.latest_task()

    def _copy(self, op: Operation) -> Any:
        """Says whether the roller made a row of the copy."""
        inner = {op, *walk(op)}
        taken = (value for user in (op, *walk(op)) for value in user.operands)
        outer = [value for value in taken if _home(value) not in inner]
        values, constants = self._as_values(outer, op)
        made = Builder.before(self._loop_op).place(op.clone(values, clone_name_hints=False))
        self._settle(made)
        self.values.update(zip(op.results, made.results, strict=True))
        for constant in constants:
            self._roller.take(constant)
        return self._roller.take(made)

    def _as_values(
        self, wanted: Sequence[SSAValue], origin: Operation
    ) -> tuple[dict[SSAValue, SSAValue], list[Operation]]:
        """What each stands for, as a value, and the constants that were made for that."""
        at, found, constants = Builder.before(self._loop_op, origin), {}, []
        for value in dict.fromkeys(wanted):
            if isinstance(meaning := self.values[value], int):
                meaning = at.constant(meaning, value.type)  # type: ignore[arg-type]
                constants.append(_home(meaning))
            found[value] = meaning
        return found, constants


def _home(value: SSAValue) -> Any:
    """The op that has this value as a result, or as an argument of one of its blocks."""
    return value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
