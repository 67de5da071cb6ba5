"""Keeping a long runtime sequence small: each distinct op once, and a table of their turns.

A sequence of 100,000 transfers is a few transfers over and over, at other offsets. As ops it would
take gigabytes. In an `aiex.rolled` the verifier and the passes see each of the few once; only the
pass that hands out descriptors, and the encoder, go through the rows.
"""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Iterator
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from tilewright import rolling
from tilewright.diagnostics import DesignError, Location
from tilewright.ir.builder import Builder, descendants, detached, erase, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.fields import MixedField, ScalarField
from tilewright.ir.locations import decode_location, set_location
from tilewright.ir.op import Op
from tilewright.ir.types import element_bits
from tilewright.rolling import ALIGNMENT, OUTSIDE, ROLLED_OPS, ROW, TASKS

_Transfer = aie.DMABDOp | aiex.NpuDmaMemcpyNdOp
_SWEEP_EVERY = 1024
_OFFSET_KEYS = ("static_offset", "static_offsets")


def rows_of(rolled: aiex.RolledOp) -> Iterator[tuple[int, int, int]]:
    """(step, number, lines) for each turn, as `aiex.rolled` describes them."""
    numbers = iter(rolled.rows)
    return zip(numbers, numbers, numbers, strict=False)


def steps_of(rolled: aiex.RolledOp) -> list[list[Operation]]:
    """The ops of each step, its `aiex.step` first."""
    steps: list[list[Operation]] = []
    for op in rolled.body.block.ops:
        if isinstance(op, aiex.StepOp):
            steps.append([])
        steps[-1].append(op)
    return steps


def moved_down(location: Location | None, lines: int) -> Location | None:
    if location is None or not lines:
        return location
    return Location(location.file, location.line + lines, location.column)


def failure_in_row(failure: DesignError, lines: int) -> DesignError:
    """An error about a step, at the line of the turn that has it."""
    found = failure.diagnostic
    return DesignError(replace(found, location=moved_down(found.location, lines)))


def transfer_in(op: Operation) -> _Transfer | None:
    found = op.regions[0].blocks[0].first_op if op.regions else op
    return found if isinstance(found, _Transfer) else None


def _offset_of(transfer: _Transfer | None) -> int | None:
    """Where a transfer starts in the host's buffer, if rows may move it."""
    if transfer is None or not isinstance(transfer.operands[0], BlockArgument):
        return None
    if len(transfer.operands) > 1 or not isinstance(transfer.operands[0].type, MemRefType):
        return None
    if isinstance(transfer, aie.DMABDOp):
        return rolling.offset_of([transfer.offset or 0], [1])
    return rolling.offset_of(transfer.offsets, transfer.strides)


def _is_rollable(op: Operation) -> bool:
    if op.name not in TASKS:
        return op.name in ROLLED_OPS and not op.regions and not op.results
    if len(op.results) != 1 or [len(region.blocks) for region in op.regions] != [1]:
        return False
    inner = [i for i in op.regions[0].block.ops if not isinstance(i, arith.ConstantOp)]
    return [type(i) for i in inner] == [aie.DMABDOp, aie.EndOp]


def _absorb_constants(op: Operation) -> None:
    """Moves the numbers that are operands into the op, where they compare by value."""
    for user in (op, *walk(op)):
        if isinstance(user, Op) and any(
            isinstance(value.owner, arith.ConstantOp) for value in user.operands
        ):
            for field in user.operand_fields:
                if isinstance(field, ScalarField | MixedField):
                    setattr(user, field.name, getattr(user, field.name))
    for constant in descendants(op, arith.ConstantOp):
        if not constant.result.first_use:
            erase(constant)


class Roll:
    """An `aiex.rolled` being filled."""

    def __init__(self, rows: array[int]) -> None:
        self.op, self.rows = aiex.RolledOp(array("q")), rows
        self.steps: list[Operation] = []
        self.tasks: dict[SSAValue, int] = {}
        """The row behind each value that stands for one of these tasks outside."""

    def add_step(self, op: Operation) -> None:
        transfer, marker = transfer_in(op), aiex.StepOp()
        if transfer is not None and _offset_of(transfer) is not None:
            marker.element_bits = element_bits(transfer.operands[0].type)
            marker.moves_descriptors = transfer is not op
        at = Builder.at_end(self.op.body.block, op)
        at(marker)
        self.steps.append(at.place(op))

    def stand_in(self, row: int) -> SSAValue:
        task = self.steps[self.rows[ROW * row]]
        value = OpResult(task.results[0].type, task, 0)
        self.tasks[value] = row
        return value

    def finish(self) -> None:
        """A roll whose tasks other ops use cannot stay one."""
        self.op.rows = self.rows
        if used := [(row, value) for value, row in self.tasks.items() if value.first_use]:
            tasks = unroll(self.op)
            for row, value in used:
                value.replace_all_uses_with(tasks[row])


class Roller:
    """Takes the ops of a sequence's block in order, and rolls up those after the first many."""

    def __init__(self, *, sees_all_uses: bool = False) -> None:
        """With `sees_all_uses`, no further use of a value will appear, so unused constants go."""
        self._sees_all_uses = sees_all_uses
        self._constants: list[arith.ConstantOp] = []
        self._seen = 0
        self._rolls: list[Roll] = []
        self._open: Roll | None = None
        # The open roll's steps, each with the number and the line that its rows count from: by
        # the shape of their ops, and by the keys that callers have given them.
        self._known: dict[Hashable, tuple[int, int, int]] = {}
        self._remembered: dict[Hashable, tuple[int, int, int]] = {}

    def take(self, op: Operation) -> bool:
        """Says whether the op became a row."""
        self._seen += 1
        if self._seen <= rolling.PLAIN_OPS:
            return False
        if self._sees_all_uses and self._seen % _SWEEP_EVERY == 0:
            self._sweep()
        if isinstance(op, arith.ConstantOp):
            self._constants.append(op)
            if self._open is not None:  # Steps may use it.
                Builder.before(self._open.op).place(detached(op))
        elif not _is_rollable(op):
            self._open = None
        else:
            if self._open is None:
                self._open, self._known, self._remembered = Roll(array("q")), {}, {}
                self._rolls.append(self._open)
                Builder.before(op)(self._open.op)
            self._add(self._open, op)
            return True
        return False

    def remember(self, key: Hashable, subject: int | SSAValue | None, line: int = 0) -> None:
        """Lets `repeat` add further rows like the last, for which no op need be made.

        Ops with the same `key` differ at most in their `line` and their `subject`, which is the
        offset of a transfer, or the task that is used.
        """
        roll = self._open
        assert roll is not None
        step, number, lines = roll.rows[-ROW:]
        if not isinstance(subject, int) or _offset_of(transfer_in(roll.steps[step])) is not None:
            key, place = _likeness(roll, key, subject)
            self._remembered[key] = step, place - number, line - lines

    def repeat(self, key: Hashable, subject: int | SSAValue | None, line: int = 0) -> bool:
        """Adds a row, if one like it is remembered."""
        if (roll := self._open) is None:
            return False
        key, place = _likeness(roll, key, subject)
        if (found := self._remembered.get(key)) is None:
            return False
        step, first_place, first_line = found
        roll.rows.extend((step, place - first_place, line - first_line))
        return True

    def latest_task(self) -> SSAValue:
        """A value that stands for the task which the last row makes."""
        assert self._open is not None
        return self._open.stand_in(len(self._open.rows) // ROW - 1)

    def _sweep(self) -> None:
        for constant in self._constants:
            if not constant.result.first_use:
                erase(constant)
        self._constants = [constant for constant in self._constants if constant.parent]

    def _add(self, roll: Roll, op: Operation) -> None:
        _absorb_constants(op)
        transfer, number = transfer_in(op), OUTSIDE
        if isinstance(op, aiex.TaskUse) and op.task in roll.tasks:
            number = roll.tasks[op.task]
            op.task = roll.steps[roll.rows[ROW * number]].results[0]
        offset, line = _offset_of(transfer), (decode_location(op.location) or Location("")).line
        key = tuple(_shape(inner, line, offset) for inner in (op, *walk(op)))
        if key not in self._known:
            self._known[key] = len(roll.steps), offset or 0, line
            roll.add_step(op.clone())
        step, first_offset, first_line = self._known[key]
        if not isinstance(op, aiex.TaskUse):
            number = (offset or 0) - first_offset
        for result in op.results:  # It outlives the op, for the uses that are still to come.
            roll.tasks[result], result.op = len(roll.rows) // ROW, roll.steps[step]
        roll.rows.extend((step, number, line - first_line))
        detached(op).drop_all_references()

    def finish(self) -> None:
        for roll in self._rolls:
            roll.finish()


def _likeness(roll: Roll, key: Hashable, subject: int | SSAValue | None) -> tuple[Hashable, int]:
    """What rows of one step have in common, and the number by which they differ."""
    if type(subject) is int:
        return (key, subject % ALIGNMENT, None), subject
    if (row := roll.tasks.get(subject)) is not None:  # type: ignore[arg-type]
        return (key, None, roll.rows[ROW * row]), row
    return (key, subject), 0


def _shape(op: Operation, first_line: int, offset: int | None) -> Hashable:
    """All that must be equal for two ops to share a step."""
    properties = dict(op.properties)
    if offset is not None:
        for key in _OFFSET_KEYS:
            properties.pop(key, None)
    file, line, column = decode_location(op.location) or Location("")
    fields = *properties.items(), *op.attributes.items(), *op.operands, *op.result_types
    phase = None if offset is None else offset % ALIGNMENT
    return op.name, fields, file, line - first_line, column, phase


def unroll(rolled: aiex.RolledOp) -> dict[int, SSAValue]:
    """Replaces a roll that has not been lowered by its ops. Gives the task of each row."""
    steps, at = steps_of(rolled), Builder.before(rolled)
    tasks: dict[int, SSAValue] = {}
    for row, (step, number, lines) in enumerate(rows_of(rolled)):
        for original in steps[step][1:]:
            op = at.place(original.clone())
            if isinstance(op, aiex.TaskUse):
                op.task = tasks.get(number, op.task)
            elif number and (transfer := transfer_in(op)) is not None:
                start = (_offset_of(transfer) or 0) + number
                if isinstance(transfer, aie.DMABDOp):
                    transfer.offset = start
                else:
                    transfer.offsets = (0,) * (len(transfer.offsets) - 1) + (start,)
            if op.results:
                tasks[row] = op.results[0]
            for inner in (op, *walk(op)) if lines else ():
                set_location(inner, moved_down(decode_location(inner.location), lines))
    erase(rolled)
    return tasks


def unroll_all(root: Operation | Block) -> None:
    for rolled in descendants(root, aiex.RolledOp):
        unroll(rolled)
