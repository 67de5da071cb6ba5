"""Transfers whose sizes, strides or descriptors are known only when the instructions are built.

The descriptor's words become arithmetic on the sequence's scalar arguments. Guards before them
make the instruction builder refuse a value that does not fit, where a constant would be an error.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from xdsl.dialects import arith, scf
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from tilewright.ir import error, fitting
from tilewright.ir.builder import Builder
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import Dim
from tilewright.ir.fields import Scalar
from tilewright.ir.fitting import Fields, Fitter
from tilewright.passes import descriptors
from tilewright.passes.arithmetic import Arithmetic
from tilewright.passes.sequence.writebd import descriptor_words, writebd_op
from tilewright.target import Tile, TileKind, TileWriter
from tilewright.target.descriptor import LAYOUTS


def is_dynamic(*scalars: Scalar | None) -> bool:
    return any(isinstance(scalar, SSAValue) for scalar in scalars)


def origins(value: SSAValue) -> list[Operation]:
    """The ops that may have made `value`, seen through loops and branches."""
    found, seen = [], set()
    pending = [value]
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        op = value.op if isinstance(value, OpResult) else value.owner.parent_op()
        assert op is not None and isinstance(value, OpResult | BlockArgument)
        place = value.index - isinstance(value, BlockArgument)
        if isinstance(op, scf.ForOp | scf.IfOp) and place >= 0:
            yields = [region.block.last_op for region in op.regions if region.blocks]
            pending += [last.operands[place] for last in yields if last is not None]
            pending += op.iter_args[place : place + 1] if isinstance(op, scf.ForOp) else []
        else:
            found.append(op)
    return found


def configuring_op(use: aiex.TaskUse) -> aiex.DMAConfigureTaskOp:
    """The set-up of the task that `use` means. If there can be several, they share a channel."""
    ops = origins(use.task)
    tasks = [op for op in ops if isinstance(op, aiex.DMAConfigureTaskOp)]
    if len(tasks) != len(ops):
        raise error(use, f"the operand of {use.name} must come from aiex.dma_configure_task")
    if len({(task.tile, task.direction, task.channel) for task in tasks}) > 1:
        raise error(use, "this may mean tasks on different channels, depending on a run-time value")
    return tasks[0]


def descriptor_register(math: Arithmetic, fit: Fitter, bd_id: Scalar, word: int) -> Scalar:
    writer = TileWriter(fit.target, fit.tile)
    try:
        if isinstance(bd_id, int):
            return writer.descriptor_address(bd_id) + 4 * word
    except ValueError as failure:
        raise error(fit.op, str(failure)) from None
    distance = math.value(math.multiply(bd_id, writer.descriptor_stride))
    return math.builder(
        arith.AddiOp(math.value(writer.descriptor_address(0) + 4 * word), distance)
    ).result


def insert_field(at: Builder, word: Scalar, value: Scalar, shift: int, width: int) -> Scalar:
    math, most = Arithmetic(at), (1 << width) - 1
    if isinstance(value, int) and not 0 <= value <= most:
        raise error(
            at.origin, f"a field of this transfer is {value}, but can hold only 0 to {most}"
        )
    if not isinstance(value, int) and width < 32:
        at(aiex.NpuAssertBdFieldOp(math.value(value), most))
    return math.bit_or(word, math.shift_left(value, shift))


def write_task_descriptor(
    at: Builder, bd: aie.DMABDOp, tile: Tile, bd_id: Scalar, fields: Fields
) -> None:
    if bd.pad_dimensions:
        raise error(bd, "a transfer with run-time sizes cannot be padded")
    length = bd.len if bd.len is not None or bd.sizes else fitting.length_of(bd)
    fit = descriptors.fitter_for(bd, tile)
    write_descriptor(at, fit, bd_id, fields, bd.sizes, bd.strides, length, bd.burst_length)


def write_descriptor(
    at: Builder,
    fit: Fitter,
    bd_id: Scalar,
    fields: Fields,
    sizes: Sequence[Scalar],
    strides: Sequence[Scalar],
    length: Scalar | None,
    burst_length: int,
) -> Scalar:
    """Writes a shim descriptor, and returns the repeat count that its outermost size asks for."""
    if fit.tile.row:
        raise error(fit.op, "only transfers on a shim can have run-time sizes, strides or ids")
    if len(sizes) > 4:
        raise error(fit.op, f"a transfer has at most 4 dimensions, not {len(sizes)}")
    math = Arithmetic(at)
    template = writebd_op(fit.tile, bd_id if isinstance(bd_id, int) else 0, fields, burst_length)
    template.location = fit.op.location
    if isinstance(bd_id, int):
        at(template)
    varying = _Shape(at, fit).stored_fields(sizes, strides, length)
    words: list[Scalar] = list(descriptor_words(template, fit.target))
    slots = [slot for slot in LAYOUTS[TileKind.SHIM].slots if slot.attribute in varying]
    for slot in slots:
        words[slot.word] = insert_field(
            at, words[slot.word], varying[slot.attribute], slot.shift, slot.width
        )
    for position, word in enumerate(words):
        if any(slot.word == position for slot in slots) or not isinstance(bd_id, int):
            at(aiex.NpuWrite32Op(descriptor_register(math, fit, bd_id, position), word))
    return math.subtract(sizes[0], 1) if len(sizes) == 4 else 0


class _Shape:
    """`Fitter.runtime_pattern` for values that may be unknown, giving fields as they are stored."""

    def __init__(self, at: Builder, fit: Fitter) -> None:
        self.at, self.fit, self.math = at, fit, Arithmetic(at)

    def words(self, what: str, elements: Scalar) -> Scalar:
        if isinstance(elements, int):
            return self.fit.words(what, elements)
        if self.fit.bits % 32:
            unit = 32 // gcd(32, self.fit.bits)
            self.at(aiex.NpuAssertBdDivisibleOp(self.math.value(elements), unit))
        # A count of nibbles fits 32 bits for any transfer below 2 GiB.
        return self.math.divide(self.math.multiply(elements, self.fit.bits // 4), 8)

    def step(self, size: Scalar, stride: Scalar) -> Scalar:
        if size == 1:
            return 0
        if isinstance(stride, int) and isinstance(size, int) and stride <= 0:
            raise error(self.fit.op, f"a stride is {stride}, but must be positive")
        step = self.math.subtract(
            self.words("a stride", self.math.choose(size, "sgt", 1, stride, 0)), 1
        )
        return self.math.choose(size, "sgt", 1, step, 0)

    def stored_fields(
        self, sizes: Sequence[Scalar], strides: Sequence[Scalar], length: Scalar | None
    ) -> dict[str, Scalar]:
        math = self.math
        if not sizes:
            return {"length": self.words("the length", length or 0)}
        size0, size1, size2, size3 = [*reversed(sizes), 1, 1, 1][:4]
        stride0, stride1, stride2, stride3 = [*reversed(strides), 0, 0, 0][:4]
        run = self.words("the innermost size", size0)
        fields = {"length": math.multiply(math.multiply(run, size1), size2)}
        if length is not None:
            fields["length"] = self.words("the length", length)
        if self.fit.bits != 32 and stride0 != 1:
            if isinstance(stride0, int):
                raise error(
                    self.fit.op, "with elements that are not words, the innermost stride must be 1"
                )
            unit = 32 // gcd(32, self.fit.bits)
            self.at(aiex.NpuAssertBdDivisibleOp(math.value(stride0), unit, allow_unit=True))
            self.at(aiex.NpuAssertBdFieldOp(math.value(math.subtract(stride0, 1)), 0))
        gaps = math.subtract(stride0, 1)
        for size, stride, reach in (
            (size1, stride1, size0),
            (size2, stride2, math.multiply(size0, size1)),
        ):
            gaps = math.bit_or(gaps, math.choose(size, "sgt", 1, math.subtract(stride, reach), 0))
        if isinstance(size0, int) and isinstance(stride1, int) and size1 != 1 and stride1 != size0:
            self.fit.pattern([Dim(2, stride1), Dim(size0, 1)])  # It has gaps, so its wrap must fit.
        shaped = {
            "d0_wrap": run,
            "d0_step": math.subtract(stride0, 1) if self.fit.bits == 32 else 0,
            "d1_wrap": size1,
            "d1_step": self.step(size1, stride1),
            "d2_step": self.step(size2, stride2),
        }
        fields |= {name: math.choose(gaps, "eq", 0, 0, value) for name, value in shaped.items()}
        advancing = math.choose(stride3, "sgt", 0, size3, 1)
        fields["iteration_wrap"] = math.subtract(advancing, 1)
        fields["iteration_step"] = self.step(advancing, stride3)
        return fields
