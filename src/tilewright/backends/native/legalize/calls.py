"""Parameters, calls and returns, by Peano's convention.

Clang passes structures through memory for the target that we borrow. Peano passes their members
one by one, and returns small ones in registers, so both ends are rewritten here.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilewright.backends.native.code import WORD_BITS, WORD_BYTES, Local, Memory, Operand, Value
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.data import Datum, pieces_of
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse, supported
from tilewright.backends.native.legalize.state import PLAIN, Lowering, bank_of
from tilewright.isa.convention import (
    ACCUMULATOR_BANK,
    VECTOR_BANK,
    Places,
)
from tilewright.llvmir import Attributes, Function
from tilewright.llvmir.types import (
    POINTER,
    VOID,
    Type,
    array,
    integer,
)


class Argument(NamedTuple):
    datum: Datum
    attributes: Attributes

    def align(self, default: int = 1) -> int:
        """Of what it points to."""
        return stated if isinstance(stated := self.attributes.get("align"), int) else default


def _bank(s: Lowering, piece: Type) -> str:
    wide = ACCUMULATOR_BANK if piece.element.bits == 64 else VECTOR_BANK
    is_whole = piece.bits / WORD_BITS in s.convention.wide_arguments[wide]
    return wide if piece.kind == "vector" and is_whole else bank_of(piece)


def _places(s: Lowering, types: Sequence[Type], results: Sequence[Places] = ()) -> list[Places]:
    return s.convention.assign(
        [(_bank(s, p), p.words) for type_ in types for p, _ in type_.pieces()], results
    )


def _in_vector_registers(s: Lowering, places: Places) -> bool:
    first = places[0]
    return isinstance(first, str) and s.convention.bank_of(first) in s.convention.wide_arguments


def _fits_registers(s: Lowering, type_: Type) -> bool:
    return all(isinstance(places[0], str) for places in _places(s, [type_]))


def _as_passed(type_: Type) -> Type:
    """A union shows just one of its members, so it is passed as plain bits."""
    if type_.name.startswith("union."):
        cell = min(type_.align, WORD_BYTES)
        return array(type_.size // cell, integer(8 * cell))
    return replace(type_, members=tuple(map(_as_passed, type_.members)))


def _pointee(attributes: Attributes, name: str) -> Type | None:
    """The structure that an `sret` or a `byval` pointer stands for."""
    type_ = attributes.get(name)
    return _as_passed(supported(type_)) if isinstance(type_, Type) else None


def _returned_structure(s: Lowering, attributes: Attributes) -> Type | None:
    """An `sret` structure that Peano returns in registers. One that may point to itself stays."""
    if not (type_ := _pointee(attributes, "sret")):
        return None
    is_small = type_.size <= s.convention.largest_returned_structure
    return type_ if is_small and POINTER not in type_.lanes and _fits_registers(s, type_) else None


def _result_places(s: Lowering, type_: Type) -> list[Places]:
    if not _fits_registers(s, type_):
        refuse(f"a function that returns {type_.size} bytes in registers")
    return _places(s, [type_])


def _part_bytes(s: Lowering, names: Places) -> int:
    return s.convention.part_bytes[s.convention.bank_of(str(names[0]))]


def _move_vector(s: Lowering, code: str, names: Places, place: Local) -> None:
    part = _part_bytes(s, names)
    for index, name in enumerate(names):
        address, memory = s.b.offset(place, index * part), Memory(part, True)
        s.b.emit(code, [str(name), address], memory=memory)


def _send(
    s: Lowering, arguments: Sequence[Argument], places: Sequence[Places]
) -> tuple[Words, list[str | int]]:
    """The words to pass and where. Vector registers are filled at once, by way of the stack."""
    words: Words = []
    spots: list[str | int] = []
    pieces = [(p, given) for datum, given in arguments for p, _ in pieces_of(datum)]
    for (piece, attributes), names in zip(pieces, places, strict=True):
        if _in_vector_registers(s, names):
            room = s.scratch(len(names) * _part_bytes(s, names))
            s.store(room, piece, _part_bytes(s, names))
            _move_vector(s, "load_vector", names, room)
            continue
        own = s.words_of(piece)
        if "signext" in attributes or "zeroext" in attributes:
            own = integers.extend(s.b, own, piece.type.bits, "signext" in attributes)
        words += own
        spots += names
    return words, spots


def _receive(s: Lowering, type_: Type, places: Iterator[Places], words: Iterator[Operand]) -> Datum:
    lanes = []
    for (piece, _), names in zip(type_.pieces(), places, strict=False):
        if _in_vector_registers(s, names):
            room = s.scratch(len(names) * _part_bytes(s, names))
            _move_vector(s, "store_vector", names, room)
            lanes += s.load(room, piece, _part_bytes(s, names)).lanes
        elif isinstance(names[0], int):
            room = s.function.reserve(len(names) * WORD_BYTES, kind="incoming")
            room.slot.offset = names[0]
            lanes += s.load(room, piece, WORD_BYTES).lanes
        else:
            lanes += s.from_words(piece, [next(words) for _ in names]).lanes
    return Datum(type_, lanes)


def _scalar_registers(s: Lowering, places: Sequence[Places]) -> list[str]:
    rows = [names for names in places if not _in_vector_registers(s, names)]
    return [name for names in rows for name in names if isinstance(name, str)]


def define_parameters(s: Lowering, source: Function) -> None:
    declared: list[tuple[str, Type, Attributes]] = []
    if source.variadic:
        refuse("a function with a variable number of arguments")
    for type_, name, attributes in source.parameters:
        if structure := _returned_structure(s, attributes):
            s.returned = structure, s.reserve(structure)
            s.locals[name] = Datum(POINTER, [[s.returned[1]]])
        else:
            declared.append((name, _pointee(attributes, "byval") or supported(type_), attributes))
    results = _result_places(s, s.returned[0] if s.returned else supported(source.returns))
    places = _places(s, [type_ for _, type_, _ in declared], results)
    names = _scalar_registers(s, places)
    words = iter(s.b.emit("parameters", (), s.banks_of(names), effect=True))
    s.b.ops[-1].places, remaining = tuple(names), iter(places)
    for name, type_, attributes in declared:
        datum = _receive(s, type_, remaining, words)
        if "byval" in attributes:
            copy = s.reserve(type_)
            s.store(copy, datum, copy.slot.align)
            datum = Datum(POINTER, [[copy]])
        elif type_ == POINTER and isinstance(datum.word, Value):
            s.function.pointers[datum.word] = "noalias" in attributes
        s.locals[name] = datum


def call(s: Lowering, callee: Operand, arguments: Sequence[Argument], returns: Type) -> Datum:
    s.access = PLAIN
    passed, target = [], None
    for argument in arguments:
        (datum, attributes), align = argument, argument.align()
        if structure := _returned_structure(s, attributes):
            returns, target = structure, (datum.word, align)
        elif structure := _pointee(attributes, "byval"):
            passed.append(Argument(s.load(datum.word, structure, align), {}))
        else:
            passed.append(argument)
    places = _result_places(s, returns)
    words, spots = _send(s, passed, _places(s, [datum.type for datum, _ in passed], places))
    values = s.call(callee, words, spots, _scalar_registers(s, places), effect=True)
    s.forget_controls()
    result = _receive(s, returns, iter(places), iter(values))
    if target:
        s.store(target[0], result, target[1])
    return Datum(VOID, []) if target else result


def leave(s: Lowering, result: Datum, attributes: Attributes) -> None:
    if s.returned:
        type_, room = s.returned
        result = s.load(room, type_, room.slot.align)
    words, spots = _send(s, [Argument(result, attributes)], _result_places(s, result.type))
    s.b.emit("return", words, effect=True)
    s.b.ops[-1].places = tuple(spots)
