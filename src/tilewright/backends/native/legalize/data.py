"""LLVM's values as scalars in words."""

from __future__ import annotations

import re
from typing import NamedTuple

from tilewright import llvmir
from tilewright.backends.native.code import WORD_BITS, Operand, signed
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse, supported
from tilewright.backends.native.legalize.vectors.values import Mask, Wide
from tilewright.backends.native.words import Builder
from tilewright.isa import Symbol
from tilewright.llvmir.types import (
    POINTER,
    Type,
    array,
    vector,
)


class Datum(NamedTuple):
    """A value of any type, split into scalars."""

    type: Type
    lanes: list[Words]

    @property
    def word(self) -> Operand:
        return self.lanes[0][0]


#: How the value of a local is held.
Lowered = Datum | Wide | Mask


def blank(type_: Type) -> Datum:
    return Datum(type_, [[0] * lane.words for lane in type_.lanes])


def pieces_of(datum: Datum) -> list[tuple[Datum, int]]:
    """The scalars and vectors of a value, with their offsets in memory."""
    found, first = [], 0
    for piece, offset in datum.type.pieces():
        found.append((Datum(piece, datum.lanes[first : first + piece.count]), offset))
        first += piece.count
    return found


def link_name(symbol: str) -> str:
    """One of LLVM's symbols, in the characters that the assembler takes."""
    name = symbol.removeprefix("\1")
    return re.sub(r"^[.\d]|[^\w.]", lambda match: f"_{ord(match[0]):x}.", name, flags=re.ASCII)


class Data:
    """Makes the datum of a constant."""

    def __init__(self) -> None:
        self.b = Builder([])
        self.packer = integers.Packer()

    def words_of(self, datum: Datum) -> Words:
        """The bits of a scalar or a vector."""
        return self.packer.pack(self.b, datum.lanes, datum.type.element.bits)

    def from_words(self, type_: Type, words: Words) -> Datum:
        return Datum(type_, self.packer.unpack(self.b, words, type_.element.bits, type_.count))

    def value(self, value: llvmir.Value) -> Datum:
        if isinstance(value, llvmir.Special):
            return blank(supported(value.type))
        return Datum(supported(value.type), self._constant(value))

    def operands(self, instruction: llvmir.Instruction) -> list[Datum]:
        return [self.value(operand) for operand in instruction.operands]

    def _constant(self, value: llvmir.Value) -> list[Words]:
        match value:
            case llvmir.Int():
                return [integers.constant(value.value, value.type.bits)]
            case llvmir.Float():
                return [integers.constant(value.bits, value.type.bits)]
            case llvmir.Global():
                return [[Symbol(link_name(value.name))]]
            case llvmir.Bytes():
                return [[signed(byte, 8)] for byte in value.data]
            case llvmir.Aggregate():
                return [lane for member in value.operands for lane in self.value(member).lanes]
            case llvmir.Splat():
                return self.value(value.operands[0]).lanes * value.type.count
            case llvmir.Expression():
                return self._expression(value)
        refuse("a constant made with 'blockaddress'")

    def _expression(self, expression: llvmir.Expression) -> list[Words]:
        opcode, type_ = expression.opcode, expression.type
        if opcode == "getelementptr":
            return self.element_address(expression).lanes
        if opcode not in ("inttoptr", "ptrtoint", "trunc", "add", "sub", "xor"):
            refuse(f"a constant made with '{opcode}'")
        first, *others = map(self.value, expression.operands)
        if others:
            return [[self.b.binary(opcode, first.word, others[0].word)]]
        whole = integers.extend(self.b, first.lanes[0], first.type.bits, False, type_.words)
        return [integers.truncate(self.b, whole, type_.bits)]

    def element_address(self, source: llvmir.Instruction | llvmir.Expression) -> Datum:
        """A `getelementptr`. With a vector among its operands, it gives a vector."""
        assert source.source_type is not None
        b, outer = self.b, array(1, supported(source.source_type))
        pointers = [lane[0] for lane in self.value(source.operands[0]).lanes]
        for index in map(self.value, source.operands[1:]):
            bits = min(index.type.element.bits, WORD_BITS)
            steps = [b.extend(lane[0], bits, sign=True) for lane in index.lanes]
            if outer.kind in ("array", "vector"):
                outer = outer.members[0]
                steps = [b.mul(step, outer.size) for step in steps]
            else:
                assert isinstance(steps[0], int)
                outer, steps[0] = outer.member(steps[0])
                del steps[1:]
            count = max(len(pointers), len(steps))
            pointers = [
                b.offset(pointers[i % len(pointers)], steps[i % len(steps)]) for i in range(count)
            ]
        type_ = POINTER if len(pointers) == 1 else vector(len(pointers), POINTER)
        return Datum(type_, [[pointer] for pointer in pointers])
