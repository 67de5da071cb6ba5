"""The state of lowering one function, with the steps that many instructions share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tilewright import llvmir
from tilewright.backends.native.code import WORD_BYTES, Function, Local, Memory, Operand, Value
from tilewright.backends.native.legalize.data import Data, Datum, Lowered, pieces_of
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.vectors import memory as vector_memory
from tilewright.backends.native.legalize.vectors.unit import Unit
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BYTES,
    REGISTER_BYTES,
    Mask,
    Pieces,
    Repeated,
    Wide,
    piece_count,
)
from tilewright.backends.native.words import Builder
from tilewright.isa import CoreTarget, Symbol
from tilewright.isa.convention import (
    GENERAL_BANK,
    POINTER_BANK,
)
from tilewright.llvmir.types import (
    I32,
    Type,
    array,
)

PLAIN = Memory(0, writes=False)


def bank_of(type_: Type) -> str:
    return POINTER_BANK if type_.kind == "ptr" else GENERAL_BANK


def _chunks(size: int, align: int) -> list[tuple[int, int]]:
    """The offset and size of each access that moves `size` bytes."""
    chunks, offset = [], 0
    while offset < size:
        width = next(n for n in (WORD_BYTES, 2, 1) if n <= min(align, size - offset))
        chunks.append((offset, width))
        offset += width
    return chunks


class Lowering(Data):
    """`access` holds what the current instruction says about its accesses to memory."""

    def __init__(self, core: CoreTarget, function: Function, compact: bool) -> None:
        super().__init__()
        self.core, self.convention = core, core.convention
        self.compact = compact
        self.function = function
        self.access = PLAIN
        self.unit = Unit(core, self.b)
        self.locals: dict[str, Lowered] = {}
        self.definitions: Mapping[llvmir.Value, llvmir.Instruction] = {}
        # What this block has converted from vectors to scalars, or back.
        self._split: dict[str, Datum] = {}
        self._joined: dict[str, Wide] = {}
        # Where the function builds a structure that it returns in registers.
        self.returned: tuple[Type, Local] | None = None
        self._controls: dict[str, Value] = {}
        self._scratch: dict[int, Local] = {}

    def begin(self, builder: Builder) -> None:
        self.b, self.unit = builder, Unit(self.core, builder)
        self._split, self._joined = {}, {}
        self.forget_controls()

    def lowered(self, value: llvmir.Value) -> Lowered:
        return self.locals[value.name] if isinstance(value, llvmir.Local) else super().value(value)

    def value(self, value: llvmir.Value) -> Datum:
        if isinstance(held := self.lowered(value), Datum):
            return held
        assert isinstance(value, llvmir.Local)
        if value.name not in self._split:
            self._split[value.name] = self.as_datum(held)
        return self._split[value.name]

    def pieces(self, value: llvmir.Value) -> Pieces:
        if isinstance(value, llvmir.Special):
            piece = Repeated.of(32, 0) if value.word == "zeroinitializer" else None
            return [piece] * piece_count(value.type.bits)
        if not isinstance(value, llvmir.Local):
            return self.as_wide(self.value(value)).pieces
        if isinstance(held := self.locals[value.name], Wide):
            return held.pieces
        if value.name not in self._joined:
            self._joined[value.name] = self.as_wide(self.value(value))
        return self._joined[value.name].pieces

    def mask(self, value: llvmir.Value) -> Words:
        held = self.lowered(value)
        return list(held.words) if isinstance(held, Mask) else self.words_of(self.value(value))

    def as_datum(self, held: Lowered) -> Datum:
        """A vector becomes scalars by way of the stack."""
        if not isinstance(held, Wide):
            return self.from_words(held.type, list(held.words)) if isinstance(held, Mask) else held
        room, size = self.scratch(max(held.type.size, PIECE_BYTES)), held.type.size
        vector_memory.store(self.unit, room, held.pieces, size, room.slot.align, PLAIN)
        access, self.access = self.access, PLAIN
        datum, self.access = self.load(room, held.type, room.slot.align), access
        return datum

    def as_wide(self, datum: Datum) -> Wide:
        type_, lanes, size = datum.type, datum.lanes, datum.type.size
        if all(lane == lanes[0] for lane in lanes):
            return Wide(
                type_, [Repeated.of(type_.element.bits, *lanes[0])] * piece_count(type_.bits)
            )
        words = self.words_of(datum)
        if words == words[:2] * (len(words) // 2):
            return Wide(type_, [Repeated.of(64, *words[:2])] * piece_count(type_.bits))
        if len(numbers := [word for word in words if isinstance(word, int)]) == len(words):
            table, constant = self._table(numbers), replace(PLAIN, is_constant=True)
            return Wide(type_, vector_memory.load(self.unit, table, size, REGISTER_BYTES, constant))
        room = self.scratch(max(size, PIECE_BYTES))
        access, self.access = self.access, PLAIN
        self.store_words(room, words, size, room.slot.align)
        self.access = access
        return Wide(type_, vector_memory.load(self.unit, room, size, room.slot.align, PLAIN))

    def _table(self, numbers: Sequence[int]) -> Symbol:
        listed = llvmir.Aggregate(
            array(len(numbers), I32), tuple(llvmir.Int(I32, n) for n in numbers)
        )
        tables = self.function.tables
        if all(table.value != listed for table in tables):
            name = f"{self.function.name}.constant{len(tables)}"
            tables.append(
                llvmir.Variable(
                    name, "constant", listed.type, listed, linkage="private", align=REGISTER_BYTES
                )
            )
        return Symbol(next(table.name for table in tables if table.value == listed))

    def control(self, register: str) -> Value:
        if register not in self._controls:
            (self._controls[register],) = self.b.emit(
                "copy", [register], [GENERAL_BANK], effect=True
            )
        return self._controls[register]

    def forget_controls(self) -> None:
        self._controls.clear()
        self.b.forget_vectors()

    def reserve(self, type_: Type) -> Local:
        return self.function.reserve(type_.size, max(type_.align, WORD_BYTES))

    def scratch(self, size: int) -> Local:
        """Room for the length of one instruction."""
        if size not in self._scratch:
            align = max(WORD_BYTES, min(size & -size, self.convention.stack_align))
            self._scratch[size] = self.function.reserve(size, align)
        return self._scratch[size]

    def load_words(
        self, address: Operand, size: int, align: int, bank: str = GENERAL_BANK
    ) -> Words:
        parts: dict[int, list[Words]] = {}
        narrow = min(align, WORD_BYTES)
        bank = bank if narrow == WORD_BYTES else GENERAL_BANK
        for offset, width in _chunks(size, narrow if size % narrow == 0 else 1):
            memory = replace(self.access, size=width, writes=False)
            part = self.b.load(self.b.offset(address, offset), memory, bank)
            parts.setdefault(offset // WORD_BYTES, []).append([part])
            narrow = width
        return [self.packer.pack(self.b, group, 8 * narrow)[0] for group in parts.values()]

    def store_words(self, address: Operand, words: Words, size: int, align: int) -> None:
        for offset, width in _chunks(size, align):
            word, within = words[offset // WORD_BYTES], offset % WORD_BYTES
            if width < WORD_BYTES and (within or align < WORD_BYTES):
                parts = self.packer.unpack(self.b, [word], 8 * width, within // width + 1)
                word = parts[-1][0]
            memory = replace(self.access, size=width, writes=True)
            self.b.store(self.b.offset(address, offset), word, memory)

    def load(self, address: Operand, type_: Type, align: int) -> Datum:
        lanes = []
        for piece, offset in type_.pieces():
            place, known = self.b.offset(address, offset), _aligned(align, offset)
            size, width = piece.stored_bytes, piece.element.bits // 8
            if piece.kind == "vector" and width in (1, 2) and known < WORD_BYTES:
                starts = [self.b.offset(place, i * width) for i in range(piece.count)]
                lanes += [self.load_words(start, width, min(known, width)) for start in starts]
            else:
                words = self.load_words(place, size, min(known, size & -size), bank_of(piece))
                lanes += self.from_words(piece, words).lanes
        return Datum(type_, lanes)

    def store(self, address: Operand, datum: Datum, align: int) -> None:
        for piece, offset in pieces_of(datum):
            place, size = self.b.offset(address, offset), piece.type.stored_bytes
            known, width = _aligned(align, offset), piece.type.element.bits // 8
            if piece.type.kind == "vector" and width in (1, 2) and known <= width:
                for index, lane in enumerate(piece.lanes):
                    self.store_words(self.b.offset(place, index * width), lane, width, known)
            else:
                self.store_words(place, self.words_of(piece), size, known)

    def banks_of(self, registers: Sequence[str]) -> list[str]:
        return [self.convention.bank_of(name) for name in registers]

    def call(
        self,
        callee: Operand,
        args: Sequence[Operand],
        places: Sequence[str | int],
        results: Sequence[str],
        *,
        effect: bool,
    ) -> list[Value]:
        """`results` are registers. The op's places are those of its arguments, then those."""
        values = self.b.emit("call", [callee, *args], self.banks_of(results), effect=effect)
        self.b.ops[-1].places = (*places, *results)
        return values

    def runtime(self, name: str, *args: Words, words: int = 1) -> Words:
        """Calls a function of the runtime that only computes."""
        flat = [word for argument in args for word in argument]
        results = self.convention.arguments[GENERAL_BANK][:words]
        pieces = [(GENERAL_BANK, len(argument)) for argument in args]
        spots = [place for group in self.convention.assign(pieces, [results]) for place in group]
        return list(self.call(Symbol(name), flat, spots, results, effect=False))


def _aligned(align: int, offset: int) -> int:
    return min(align, offset & -offset) if offset else align
