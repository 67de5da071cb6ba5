"""Makes the work of a plain loop into the same on vectors.

The cheap way out of an accumulator rounds and saturates by the core's modes. So a loop that needs
it sets those modes for itself, and its instructions carry a mark that says so.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from tilewright.backends.native.legalize.inductions import advanced
from tilewright.backends.native.legalize.plain_loops import (
    SATURATING,
    SHIFTS,
    PlainLoop,
    operation_of,
)
from tilewright.backends.native.legalize.vectors.values import CLAMPS, SATURATE, WRAP
from tilewright.llvmir import Aggregate, Builder, Instruction, Int, Value
from tilewright.llvmir.types import I1, I8, I16, I32, Type, vector
from tilewright.llvmir.values import natural, number, poison, zero

#: What every access of a vector loop is aligned to.
ALIGN = 32


def _clamp(each: Instruction, made: Mapping[Value, Instruction]) -> tuple[Value, bool] | None:
    """If this narrows a word that was clamped to the new type: that word, and whether by sign."""
    if each.opcode != "trunc" or each.operands[0].type != I32 or each.type == I1:
        return None
    value, limits = each.operands[0], {}
    for _ in range(2):
        source = made.get(value)
        if not source or len(source.operands) != 2 or not isinstance(source.operands[1], Int):
            return None
        limits[operation_of(source)], value = source.operands[1].value, source.operands[0]
    half = 1 << each.type.bits - 1
    if limits == {"smin": half - 1, "smax": -half}:
        return value, True
    is_floored_first = [*limits] == ["umin", "smax"]
    top = limits.get("umin" if is_floored_first else "smin")
    return (value, False) if (top, limits.get("smax")) == (2 * half - 1, 0) else None


def saturation_for(loop: PlainLoop) -> int | None:
    """The mode that suits its narrowings, if it has any."""
    if any(operation_of(i) in SATURATING or _clamp(i, loop.inductions.made) for i in loop.work):
        return SATURATE
    narrows = (
        each.opcode in (*SHIFTS, "sdiv", "trunc") or (each.opcode == "mul" and each.type != I32)
        for each in loop.work
    )
    return WRAP if any(narrows) else None


class Widener:
    """`first` gives a counted value in the first iteration, and `index` counts from there."""

    def __init__(
        self,
        loop: PlainLoop,
        b: Builder,
        lanes: int,
        outside: Mapping[Value, Instruction],
        first: Callable[[Value], Value],
    ) -> None:
        self._loop, self._b, self._lanes, self._outside, self._first = (
            loop,
            b,
            lanes,
            outside,
            first,
        )
        self.vectors: dict[Value, Value] = {}
        self.index: Value = Int(I32, 0)
        # The last vector of what each delay follows.
        self.earlier: dict[Value, Value] = {}

    def _constants(self, lane: Type, numbers: list[int]) -> Value:
        half = 1 << lane.bits - 1
        wrapped = (Int(lane, (n + half) % (2 * half) - half) for n in numbers)
        return Aggregate(vector(self._lanes, lane), tuple(wrapped))

    def broadcast(self, value: Value) -> Value:
        b, type_ = self._b, vector(self._lanes, value.type)
        if isinstance(value, Int):
            return number(type_, value.value)
        one = b.op("insertelement", poison(type_), value, Int(I32, 0))
        return b.op("shufflevector", one, poison(type_), zero(vector(self._lanes, I32)))

    def _made(self, value: Value) -> Value:
        b, inductions = self._b, self._loop.inductions
        if value in self.earlier:
            latest = self.vector(inductions.ends(inductions.made[value])[1])
            lanes = self._constants(I32, [*range(self._lanes - 1, 2 * self._lanes - 1)])
            return b.op("shufflevector", self.earlier[value], latest, lanes)
        if value in inductions.made:
            slope, is_upward = inductions.slope(value) or 0, min(self._loop.strides.values()) > 0
            steps = [n * slope for n in range(self._lanes)][:: 1 if is_upward else -1]
            start = self.broadcast(advanced(b, self._first(value), slope, self.index))
            return b.op("add", start, self._constants(value.type, steps))
        # A factor that is known to be short takes one product, and not two.
        source = self._outside.get(value)
        if source and source.opcode in ("sext", "zext") and source.operands[0].type.bits in (8, 16):
            return self._cast(source.opcode, self.vector(source.operands[0]), value.type)
        return self.broadcast(value)

    def vector(self, value: Value) -> Value:
        if value not in self.vectors:
            self.vectors[value] = self._made(value)
        return self.vectors[value]

    def _cast(self, opcode: str, value: Value, lane: Type) -> Value:
        return self._b.cast(opcode, value, vector(self._lanes, lane))

    def _clamped(self, words: Value, lane: Type, is_signed: bool) -> Value:
        result = self._cast("trunc", words, lane)
        self._b.into[-1].attachments = {**self._b.into[-1].attachments, CLAMPS: int(is_signed)}
        return result

    def _quotient(self, x: Value, divisor: int) -> Value:
        """A shift rounds down, so a negative number is raised first."""
        b = self._b
        sign = b.op("ashr", x, number(x.type, x.type.element.bits - 1))
        if x.type.element == I32:  # Then the multiplier can add it.
            sign = self._cast("sext", self._cast("trunc", sign, I16), I32)
        chosen = b.op("sub", x, b.op("mul", sign, number(x.type, divisor - 1)))
        return b.op("ashr", chosen, number(x.type, divisor.bit_length() - 1))

    def _result(self, each: Instruction) -> Value:
        b, operation = self._b, operation_of(each)
        if clamp := _clamp(each, self._loop.inductions.made):
            return self._clamped(self.vector(clamp[0]), each.type, clamp[1])
        if operation in SATURATING:
            is_signed = operation[0] == "s"
            extension = "sext" if is_signed else "zext"
            words = [self._cast(extension, self.vector(x), I32) for x in each.operands]
            return self._clamped(b.op(operation[1:4], *words), each.type, is_signed)
        if operation == "sdiv":
            return self._quotient(self.vector(each.operands[0]), natural(each.operands[1]) or 1)
        is_flag = [bool(each.callee_name) and x.type == I1 for x in each.operands]
        pairs = zip(each.operands, is_flag, strict=True)
        if operation in SHIFTS:
            operands = [self.vector(each.operands[0]), self.broadcast(each.operands[1])]
        else:
            operands = [x if flag else self.vector(x) for x, flag in pairs]
        type_ = vector(self._lanes, each.type)
        return b.insert(replace(each, type=type_, operands=operands, flags=()))

    def compute(self, each: Instruction) -> None:
        self.vectors[each.result] = self._result(each)

    def access(self, each: Instruction, address: Value, skew: int) -> None:
        b = self._b
        if each.opcode == "store":
            b.store(self.vector(each.operands[0]), address, ALIGN)
        elif skew:
            self.vectors[each.result] = self._shifted_in(each.type, address, skew)
        else:
            self.vectors[each.result] = b.load(vector(self._lanes, each.type), address, ALIGN)

    def _shifted_in(self, lane: Type, address: Value, skew: int) -> Value:
        """It reads no block that holds none of its lanes."""
        b, count, few = self._b, self._lanes, ALIGN // lane.size
        low, high = (
            b.load(vector(lanes, lane), b.element_address(I8, address, Int(I32, at - skew)), ALIGN)
            for lanes, at in ((count, 0), (few, count * lane.size))
        )
        padding = self._constants(I32, [min(n, few) for n in range(count)])
        high = b.op("shufflevector", high, poison(high.type), padding)
        wanted = self._constants(I32, [n + skew // lane.size for n in range(count)])
        return b.op("shufflevector", low, high, wanted)
