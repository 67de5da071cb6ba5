"""Codecs: how a plain Python value is stored as an attribute, and how it is spelled in text."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import lru_cache
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import Parser
from xdsl.printer import Printer

from tilewright.frozen import frozen


@frozen
class Codec:
    """`decode` and `encode` raise `ValueError`, saying what they wanted, on anything else.

    `parse` gives None if the text does not start with such a value.
    """

    encode: Callable[[Any], Attribute]
    decode: Callable[[Attribute], Any]
    parse: Callable[[Parser], Any]
    print: Callable[[Printer, Any], None]
    description: str


def _expect(attr: Attribute, kind: Any, description: str) -> Any:
    if not isinstance(attr, kind):
        raise ValueError(description)
    return attr


def _print_text(printer: Printer, value: object) -> None:
    printer.print_string(str(value))


def integer(
    width: int, *, unsigned: bool = False, low: int | None = None, high: int | None = None
) -> Codec:
    """An integer of `width` bits. A signless one also takes the unsigned spelling of its bits."""
    type_ = IntegerType(width, Signedness.UNSIGNED if unsigned else Signedness.SIGNLESS)
    least = low if low is not None else 0 if unsigned else -(1 << width - 1)
    most = high if high is not None else (1 << width - (low is not None)) - 1
    description = f"an integer from {least} to {most}"

    def check(value: Any) -> int:
        if not hasattr(value, "__index__") or not least <= value <= most:
            raise ValueError(description)
        return int(value)

    @lru_cache(maxsize=4096)
    def encode(value: int) -> Attribute:
        return IntegerAttr(check(value), type_)

    def decode(attr: Attribute) -> int:
        if type(attr) is IntegerAttr and least <= (number := attr.value.data) <= most:
            return number
        raise ValueError(description)

    def parse(parser: Parser) -> int | None:
        return parser.parse_optional_integer(allow_boolean=False)

    return Codec(encode, decode, parse, _print_text, description)


def enum(
    spellings: Mapping[Any, tuple[str, int]], *, quoted: bool = False, width: int = 32
) -> Codec:
    """One of some values, each with its keyword and the number that MLIR stores for it."""
    by_keyword = {keyword: value for value, (keyword, _) in spellings.items()}
    by_number = {number: value for value, (_, number) in spellings.items()}
    attrs = {value: IntegerAttr(number, width) for value, (_, number) in spellings.items()}
    description = "one of " + ", ".join(by_keyword)

    def encode(value: Any) -> Attribute:
        if type(value) is int and value not in attrs:  # MLIR's builders take the number too.
            value = by_number.get(value)
        if value not in attrs:
            raise ValueError(description)
        return attrs[value]

    def decode(attr: Attribute) -> Any:
        number = _expect(attr, IntegerAttr, description).value.data
        if number not in by_number:
            raise ValueError(description)
        return by_number[number]

    def parse(parser: Parser) -> Any:
        start = parser.pos
        keyword = parser.parse_optional_identifier_or_str_literal()
        if keyword is not None and keyword not in by_keyword:
            parser.raise_error(f"'{keyword}' is not {description}", start, start + len(keyword))
        return by_keyword.get(keyword or "")

    def print_(printer: Printer, value: Any) -> None:
        keyword = spellings[value][0]
        printer.print_string(f'"{keyword}"' if quoted else keyword)

    return Codec(encode, decode, parse, print_, description)


def named(members: Iterable[Enum]) -> Codec:
    """Members of an enumeration that are spelled by their names."""
    return enum({member: (member.name, member.value) for member in members})


def attribute(kind: Any = Attribute, description: str = "an attribute") -> Codec:
    """An attribute that is its own Python value."""

    def check(attr: Attribute) -> Attribute:
        _expect(attr, kind, description)
        return attr

    return Codec(
        check, check, Parser.parse_optional_attribute, Printer.print_attribute, description
    )


def sequence(element: Codec, description: str) -> Codec:
    """A tuple, stored as an array attribute and spelled `[a, b]`."""

    def decode(attr: Attribute) -> tuple[Any, ...]:
        return tuple(map(element.decode, _expect(attr, ArrayAttr, description).data))

    def parse(parser: Parser) -> tuple[Any, ...] | None:
        items = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_required(parser, element)
        )
        return None if items is None else tuple(items)

    def print_(printer: Printer, values: Sequence[Any]) -> None:
        with printer.in_square_brackets():
            printer.print_list(values, lambda value: element.print(printer, value))

    return Codec(
        lambda values: ArrayAttr(map(element.encode, values)), decode, parse, print_, description
    )


def dense_integers(type_: IntegerType) -> Codec:
    """A tuple of integers, stored as `array<iN: ...>`."""
    description = f"an array<{type_}: ...>"
    spelled = sequence(integer(type_.bitwidth), description)

    @lru_cache(maxsize=1024)
    def encode(values: tuple[int, ...]) -> Attribute:
        return DenseArrayBase.from_list(type_, values)

    def decode(attr: Attribute) -> tuple[int, ...]:
        return tuple(_dense_view(attr, type_, description))

    return Codec(lambda v: encode(tuple(v)), decode, spelled.parse, spelled.print, description)


def _dense_view(attr: Attribute, type_: IntegerType, description: str) -> memoryview:
    dense = _expect(attr, DenseArrayBase, description)
    if dense.elt_type is not type_ and dense.elt_type != type_:
        raise ValueError(description)
    return memoryview(dense.data.data).cast("q" if type_ is i64 else "i")


def parse_required(parser: Parser, codec: Codec) -> Any:
    value = codec.parse(parser)
    if value is None:
        parser.raise_error(f"expected {codec.description}")
    return value


def _parse_symbol(parser: Parser) -> str | None:
    name = parser.parse_optional_symbol_name()
    return None if name is None else name.data


def _decode_string(attr: Attribute) -> str:
    return str(_expect(attr, StringAttr, "a string").data)


_TRUTH = {False: IntegerAttr(0, i1), True: IntegerAttr(1, i1)}

I8, I16, I32, I64 = (integer(width) for width in (8, 16, 32, 64))
U8, U32, U64 = (integer(width, unsigned=True) for width in (8, 32, 64))
NATURAL = integer(32, low=0)
POSITIVE = integer(32, low=1)
BOOL = Codec(
    lambda value: _TRUTH[bool(value)],
    lambda attr: bool(_expect(attr, IntegerAttr, "true or false").value.data),
    Parser.parse_optional_boolean,
    lambda printer, value: printer.print_string("true" if value else "false"),
    "true or false",
)
FLAG = Codec(lambda _: UnitAttr(), lambda _: True, lambda _: None, _print_text, "a flag")
STRING = Codec(
    StringAttr,
    _decode_string,
    Parser.parse_optional_str_literal,
    Printer.print_string_literal,
    "a string",
)
SYMBOL = Codec(StringAttr, _decode_string, _parse_symbol, Printer.print_symbol_name, "a @name")
REFERENCE = Codec(
    lru_cache(maxsize=1024)(lambda name: SymbolRefAttr(name)),
    lambda attr: _expect(attr, SymbolRefAttr, "a @name").string_value(),
    _parse_symbol,
    Printer.print_symbol_name,
    "a @name",
)
ATTRIBUTE = attribute()
TYPE = attribute(TypeAttribute, "a type")
STRINGS = sequence(STRING, "a list of strings")
REFERENCES = sequence(REFERENCE, "a list of @names")
I64_LIST = sequence(I64, "a list of integers")
DENSE_I32 = dense_integers(i32)
DENSE_I64 = dense_integers(i64)
TABLE = replace(
    DENSE_I64,
    encode=lambda numbers: DenseArrayBase(i64, BytesAttr(array("q", numbers).tobytes())),
    decode=lambda attr: _dense_view(attr, i64, DENSE_I64.description),
)
"""As `DENSE_I64`, for so many numbers that a tuple of them would be a burden."""
