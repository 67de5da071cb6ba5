"""Reads the operands of LLVM's instructions, and the constants of its variables."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from tilewright.backends.native.code import WORD_BITS, Operand, signed
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.syntax import POINTER, Cursor, Type, refuse
from tilewright.backends.native.words import Builder
from tilewright.isa import Symbol
from tilewright.llvmir import reader

_BLANK = ("zeroinitializer", "undef", "poison", "null", "false")
_CLOSING = {"<": ">", "[": "]", "{": "}"}


class Datum(NamedTuple):
    """A value of any type, split into scalars."""

    type: Type
    lanes: list[Words]

    @property
    def word(self) -> Operand:
        return self.lanes[0][0]


def blank(type_: Type) -> Datum:
    return Datum(type_, [[0] * lane.words for lane in type_.lanes])


def pieces_of(datum: Datum) -> list[tuple[Datum, int]]:
    """The scalars and vectors of a value, with their offsets in memory."""
    found, first = [], 0
    for piece, offset in datum.type.pieces():
        found.append((Datum(piece, datum.lanes[first : first + piece.count]), offset))
        first += piece.count
    return found


def _number(token: str, type_: Type) -> int:
    if type_.kind == "int":
        return 1 if token == "true" else int(token)
    if token.startswith("0xR"):
        return int(token[3:], 16)
    # A float too is written as a double.
    is_raw = token.startswith("0x")
    double = struct.pack("<Q", int(token, 16)) if is_raw else struct.pack("<d", float(token))
    bits = int.from_bytes(double, "little")
    if type_.kind == "double":
        return bits
    if bits >> 52 & 0x7FF == 0x7FF:
        single = bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF
    else:
        single = int.from_bytes(struct.pack("<f", *struct.unpack("<d", double)), "little")
    return single >> WORD_BITS - type_.bits


def link_name(symbol: str) -> str:
    """One of LLVM's symbols, in the characters that the assembler takes."""
    name = reader.unescape(symbol.strip('"')).removeprefix("\1")
    return re.sub(r"^[.\d]|[^\w.]", lambda match: f"_{ord(match[0]):x}.", name, flags=re.ASCII)


class Operands:
    def __init__(self) -> None:
        self.b = Builder([])
        self.packer = integers.Packer()
        self.locals: dict[str, Datum] = {}

    def words_of(self, datum: Datum) -> Words:
        """The bits of a scalar or a vector."""
        return self.packer.pack(self.b, datum.lanes, datum.type.element.bits)

    def from_words(self, type_: Type, words: Words) -> Datum:
        return Datum(type_, self.packer.unpack(self.b, words, type_.element.bits, type_.count))

    def typed(self, c: Cursor) -> Datum:
        c.accept(",")
        c.attributes()
        return self.value(c, c.type())

    def value(self, c: Cursor, type_: Type) -> Datum:
        c.accept(",")
        c.attributes(before_value=True)
        token = c.take()
        if token.startswith("%"):
            return self.locals[token]
        if token in _BLANK:
            return blank(type_)
        return Datum(type_, self._constant(c, token, type_))

    def _constant(self, c: Cursor, token: str, type_: Type) -> list[Words]:
        if token.startswith("@"):
            return [[Symbol(link_name(token[1:]))]]
        if token.startswith('c"'):
            text = reader.unescape(token[2:-1]).encode(errors="surrogateescape")
            return [[signed(byte, 8)] for byte in text]
        if token in _CLOSING:
            is_packed = type_.kind == "packed" and c.accept("{")
            items = c.items("}" if is_packed else _CLOSING[token])
            lanes = [lane for _ in items for lane in self.typed(c).lanes]
            if is_packed:
                c.take()
            return lanes
        if token == "true" or not token[0].isalpha():
            return [integers.constant(_number(token, type_), type_.bits)]
        while not c.accept("("):
            if c.take() == "inrange":
                c.skip_past(")")
        lanes = self._expression(c, token, type_)
        c.skip_past(")")
        return lanes

    def _expression(self, c: Cursor, opcode: str, type_: Type) -> list[Words]:
        if opcode == "getelementptr":
            return self.element_address(c).lanes
        if opcode not in ("splat", "inttoptr", "ptrtoint", "trunc", "add", "sub", "xor"):
            refuse(f"a constant made with '{opcode}'")
        first = self.typed(c)
        if opcode == "splat":
            return first.lanes * type_.count
        if opcode in ("add", "sub", "xor"):
            return [[self.b.binary(opcode, first.word, self.typed(c).word)]]
        whole = integers.extend(self.b, first.lanes[0], first.type.bits, False, type_.words)
        return [integers.truncate(self.b, whole, type_.bits)]

    def element_address(self, c: Cursor) -> Datum:
        """The operands of `getelementptr`. With a vector among them, it gives a vector."""
        b, outer = self.b, Type("array", 0, (c.type(),))
        pointers = [lane[0] for lane in self.typed(c).lanes]
        while c.peek() == ",":
            index = self.typed(c)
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
        type_ = POINTER if len(pointers) == 1 else Type("vector", 0, (POINTER,), len(pointers))
        return Datum(type_, [[pointer] for pointer in pointers])
