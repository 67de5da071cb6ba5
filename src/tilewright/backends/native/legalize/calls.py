"""Parameters, calls and returns, by Peano's convention.

Clang passes structures through memory for the target that we borrow. Peano passes their members
one by one, and returns small ones in registers, so both ends are rewritten here.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilewright.backends.native.code import WORD_BITS, WORD_BYTES, Operand, Value
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.data import Datum, Lowered, pieces_of
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse, supported
from tilewright.backends.native.legalize.state import PLAIN, Lowering, bank_of
from tilewright.backends.native.legalize.vectors.values import Wide, is_wide, piece_count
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
    return wide if is_wide(piece) and is_whole else bank_of(piece)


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


def _parts(s: Lowering, held: Lowered, places: Sequence[Places]) -> Sequence[Lowered]:
    """The scalars and vectors of a value, each in the form that its place wants."""
    if isinstance(held, Wide) and _in_vector_registers(s, places[0]):
        return [held]
    pairs = zip(pieces_of(s.as_datum(held)), places, strict=False)
    return [s.as_wide(p) if _in_vector_registers(s, names) else p for (p, _), names in pairs]


def _send(
    s: Lowering, arguments: Sequence[tuple[Lowered, Attributes]], places: Sequence[Places]
) -> tuple[Words, list[str | int]]:
    """The words and the leaves to pass, and where."""
    parts: list[tuple[Lowered, Attributes]] = []
    for held, attributes in arguments:
        parts += [(part, attributes) for part in _parts(s, held, places[len(parts) :])]
    words: Words = []
    for (part, attributes), names in zip(parts, places, strict=True):
        if isinstance(part, Wide):
            words += s.unit.leaves(part.pieces, s.convention.bank_of(str(names[0])))
            continue
        own = s.words_of(s.as_datum(part))
        if "signext" in attributes or "zeroext" in attributes:
            own = integers.extend(s.b, own, part.type.bits, "signext" in attributes)
        words += own
    return words, [name for names in places for name in names]


def _receive(
    s: Lowering, type_: Type, places: Iterator[Places], words: Iterator[Operand]
) -> Lowered:
    lanes = []
    for (piece, _), names in zip(type_.pieces(), places, strict=False):
        if _in_vector_registers(s, names):
            pieces = s.unit.pieces([next(words) for _ in names])[: piece_count(piece.bits)]
            if piece == type_:
                return Wide(piece, pieces)
            lanes += s.as_datum(Wide(piece, pieces)).lanes
        elif isinstance(names[0], int):
            room = s.function.reserve(len(names) * WORD_BYTES, kind="incoming")
            room.slot.offset = names[0]
            lanes += s.load(room, piece, WORD_BYTES).lanes
        else:
            lanes += s.from_words(piece, [next(words) for _ in names]).lanes
    return Datum(type_, lanes)


def _registers(places: Sequence[Places]) -> list[str]:
    return [name for names in places for name in names if isinstance(name, str)]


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
    names = _registers(places)
    words = iter(s.b.emit("parameters", (), s.banks_of(names), effect=True))
    s.b.ops[-1].places, remaining = tuple(names), iter(places)
    for name, type_, attributes in declared:
        datum = _receive(s, type_, remaining, words)
        if "byval" in attributes:
            copy = s.reserve(type_)
            s.store(copy, s.as_datum(datum), copy.slot.align)
            datum = Datum(POINTER, [[copy]])
        elif type_ == POINTER and isinstance(datum, Datum) and isinstance(datum.word, Value):
            s.function.pointers[datum.word] = "noalias" in attributes
        s.locals[name] = datum


def call(
    s: Lowering, callee: Operand, arguments: Sequence[tuple[Lowered, Attributes]], returns: Type
) -> Lowered:
    s.access = PLAIN
    passed: list[tuple[Lowered, Attributes]] = []
    target = None
    for held, attributes in arguments:
        if structure := _returned_structure(s, attributes):
            returns, target = structure, Argument(s.as_datum(held), attributes)
        elif structure := _pointee(attributes, "byval"):
            source = Argument(s.as_datum(held), attributes)
            passed.append((s.load(source.datum.word, structure, source.align()), {}))
        else:
            passed.append((held, attributes))
    places = _result_places(s, returns)
    words, spots = _send(s, passed, _places(s, [datum.type for datum, _ in passed], places))
    values = s.call(callee, words, spots, _registers(places), effect=True)
    s.forget_controls()
    result = _receive(s, returns, iter(places), iter(values))
    if target:
        s.store(target.datum.word, s.as_datum(result), target.align())
    return Datum(VOID, []) if target else result


def leave(s: Lowering, result: Lowered, attributes: Attributes) -> None:
    if s.returned:
        type_, room = s.returned
        result = s.load(room, type_, room.slot.align)
    words, spots = _send(s, [(result, attributes)], _result_places(s, result.type))
    s.b.emit("return", words, effect=True)
    s.b.ops[-1].places = tuple(spots)
