"""Format strings: one line of text from which an op is both parsed and printed.

Text stands for itself, spaces included; the parser ignores the spaces.

    $field          the field
    $field:type     its type, or the types of its values
    $field:args     a region, with its arguments before it in brackets
    $attrs          all remaining attributes as a dictionary, with a space before it
    $method()       whatever the op's `parse_method` and `print_method` do
    [[ ... ]]       printed if the first field inside is set; parsed if the first thing is there
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from tilewright.ir import codecs
from tilewright.ir.fields import (
    REQUIRED,
    SEGMENTS,
    AttributeField,
    MixedField,
    OperandField,
    RegionField,
    ResultField,
    ScalarField,
    SuccessorField,
    VariadicField,
)

if TYPE_CHECKING:
    from tilewright.ir.op import Op

_PIECE = re.compile(r"\[\[|\]\](?!\])|\$\w+(?::type|:args|\(\))?|->|\w+|\s+|.")


@dataclass
class Parsed:
    """What has been read of an op so far."""

    properties: dict[str, Attribute] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    operands: dict[str, list[UnresolvedOperand | int]] = field(default_factory=dict)
    types: dict[str, list[Attribute]] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)


class Element:
    """One piece of a format. `parse` says whether it was there, and consumes nothing if not."""

    expected = ""
    keys: tuple[str, ...] = ()
    """The properties that it spells, which the dictionary then leaves out."""

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        raise NotImplementedError

    def print(self, printer: Printer, op: Op) -> None:
        raise NotImplementedError

    def is_set(self, op: Op) -> bool | None:
        """Whether the op has what this element spells; None for plain text."""
        return None

    def require(self, parser: Parser, parsed: Parsed) -> None:
        if not self.parse(parser, parsed):
            parser.raise_error(f"expected {self.expected}")


class Text(Element):
    def __init__(self, text: str) -> None:
        self.text, self.expected = text, f"'{text}'"

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        return self.text.isspace() or parser.parse_optional_characters(self.text) is not None

    def print(self, printer: Printer, op: Op) -> None:
        printer.print_string(self.text)


class Property(Element):
    def __init__(self, field: AttributeField) -> None:
        self.field, self.keys, self.expected = field, (field.key,), field.codec.description

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        start = parser.pos
        value = self.field.codec.parse(parser)
        if value is None:
            return False
        try:
            self.field.store(value, parsed.properties)
        except ValueError as wanted:
            parser.raise_error(
                f"'{self.field.name}' is {value}, but must be {wanted}", start, start
            )
        return True

    def print(self, printer: Printer, op: Op) -> None:
        self.field.codec.print(printer, getattr(op, self.field.name))

    def is_set(self, op: Op) -> bool:
        return bool(getattr(op, self.field.name) != self.field.default)


def _parse_scalar(parser: Parser) -> UnresolvedOperand | int | None:
    operand = parser.parse_optional_unresolved_operand()
    return operand or parser.parse_optional_integer(allow_boolean=False)


class Operands(Element):
    def __init__(self, field: OperandField) -> None:
        self.field, self.keys = field, (field.key,)
        self.expected = "a list in [ ]" if isinstance(field, MixedField) else "a %value"

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        entries: list[Any] | None
        if isinstance(self.field, MixedField):
            entries = parser.parse_optional_comma_separated_list(
                parser.Delimiter.SQUARE,
                lambda: parser.expect(lambda: _parse_scalar(parser), "expected a number or %value"),
            )
        elif isinstance(self.field, VariadicField):
            entries = parser.parse_optional_undelimited_comma_separated_list(
                parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
            )
        elif isinstance(self.field, ScalarField):
            entries = None if (entry := _parse_scalar(parser)) is None else [entry]
        else:
            entries = [entry] if (entry := parser.parse_optional_unresolved_operand()) else None
        if entries is not None:
            parsed.operands[self.field.name] = entries
        return entries is not None

    def require(self, parser: Parser, parsed: Parsed) -> None:
        if not self.parse(parser, parsed) and not isinstance(self.field, VariadicField):
            parser.raise_error(f"expected {self.expected}")

    def print(self, printer: Printer, op: Op) -> None:
        def print_entry(entry: SSAValue | int) -> None:
            if isinstance(entry, int):
                printer.print_string(str(entry))
            else:
                printer.print_operand(entry)

        values = op.operand_groups()[self.field.position]
        if isinstance(self.field, MixedField):
            with printer.in_square_brackets():
                printer.print_list(self.field.spelled(values, op.properties), print_entry)
        elif isinstance(self.field, ScalarField) and not values:
            name = getattr(printer, "constants", {}).get((op, self.field.name))
            printer.print_string(f"%{name}" if name else str(getattr(op, self.field.name)))
        else:
            printer.print_list(values, print_entry)

    def is_set(self, op: Op) -> bool:
        return bool(op.operand_groups()[self.field.position]) or self.field.key in op.properties


class Types(Element):
    expected = "a type"

    def __init__(self, field: OperandField | ResultField) -> None:
        self.field = field

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        types: list[Any] | None
        if isinstance(self.field, VariadicField):
            types = parser.parse_optional_undelimited_comma_separated_list(
                parser.parse_optional_type, parser.parse_type
            )
        else:
            types = [parser.parse_type()]
        parsed.types[self.field.name] = types or []
        return True

    def print(self, printer: Printer, op: Op) -> None:
        types: Sequence[Attribute] = op.result_types
        if isinstance(self.field, OperandField):
            types = [value.type for value in op.operand_groups()[self.field.position]]
            if isinstance(self.field, ScalarField) and self.field.type:
                types = [self.field.type]
        printer.print_list(types, printer.print_attribute)


class Regions(Element):
    expected = "a region in { }"

    def __init__(self, field: RegionField, with_arguments: bool, owner: type[Op]) -> None:
        self.field, self.with_arguments, self.owner = field, with_arguments, owner

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        arguments = None
        if self.with_arguments:
            arguments = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: self._parse_argument(parser)
            )
            if parser.parse_optional_keyword("attributes"):
                parsed.attributes |= parser.parse_optional_attr_dict()
        while (region := parser.parse_optional_region(arguments or None)) is not None:
            if not self.field.many and not region.blocks:
                region.add_block(Block())
            parsed.regions.append(region)
            if not self.field.many or not parser.parse_optional_punctuation(","):
                return True
        return self.field.many

    @staticmethod
    def _parse_argument(parser: Parser) -> Parser.Argument:
        argument = parser.parse_argument()
        parser.parse_optional_attr_dict()
        parser.parse_optional_location()
        return argument

    def print(self, printer: Printer, op: Op) -> None:
        def print_region(region: Region) -> None:
            printer.print_region(
                region,
                print_entry_block_args=not self.with_arguments,
                print_empty_block=False,
                print_block_terminators=not self.owner.implicit_end,
            )

        if self.with_arguments:
            with printer.in_parens():
                printer.print_list(op.regions[0].blocks[0].args, printer.print_block_argument)
            printer.print_op_attributes(remaining_attributes(op, {"sym_name"}), print_keyword=True)
            printer.print_string(" ")
        printer.print_list(op.regions, print_region)


class Successor(Element):
    expected = "a ^block"

    def __init__(self, field: SuccessorField) -> None:
        self.field = field

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        parsed.successors.append(parser.parse_successor())
        return True

    def print(self, printer: Printer, op: Op) -> None:
        printer.print_block_name(getattr(op, self.field.name))


def remaining_attributes(op: Op, spelled: set[str]) -> dict[str, Attribute]:
    merged = op.properties | op.attributes
    return {key: attr for key, attr in merged.items() if key not in spelled and key != SEGMENTS}


class Dictionary(Element):
    def __init__(self) -> None:
        self.spelled: set[str] = set()

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        parsed.attributes |= parser.parse_optional_attr_dict()
        return True

    def print(self, printer: Printer, op: Op) -> None:
        printer.print_op_attributes(remaining_attributes(op, self.spelled))


class Custom(Element):
    def __init__(self, owner: type[Op], name: str) -> None:
        self.owner, self.name = owner, name
        self.keys = getattr(owner, f"{name}_keys", ())

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        getattr(self.owner, f"parse_{self.name}")(parser, parsed)
        return True

    def print(self, printer: Printer, op: Op) -> None:
        getattr(op, f"print_{self.name}")(printer)


class Group(Element):
    def __init__(self, elements: list[Element]) -> None:
        self.elements = elements
        self.keys = tuple(key for element in elements for key in element.keys)
        self.solid = [e for e in elements if not (isinstance(e, Text) and e.text.isspace())]

    def parse(self, parser: Parser, parsed: Parsed) -> bool:
        if self.solid[0].parse(parser, parsed):
            for element in self.solid[1:]:
                element.require(parser, parsed)
        return True

    def print(self, printer: Printer, op: Op) -> None:
        states = (element.is_set(op) for element in self.elements)
        if next(state for state in states if state is not None):
            for element in self.elements:
                element.print(printer, op)


class Syntax:
    """A compiled format string."""

    def __init__(self, owner: type[Op], text: str) -> None:
        self.owner = owner
        self.dictionary = Dictionary()
        stack: list[list[Element]] = [[]]
        for piece in _PIECE.findall(text):
            if piece == "[[":
                stack.append([])
            elif piece == "]]":
                stack[-2].append(Group(stack.pop()))
            else:
                stack[-1].append(self._element(piece) if piece[0] == "$" else Text(piece))
        (self.elements,) = stack
        self.dictionary.spelled = {key for element in self.elements for key in element.keys}

    def _element(self, piece: str) -> Element:
        name, _, suffix = piece[1:].partition(":")
        if name == "attrs":
            return self.dictionary
        if name.endswith("()"):
            return Custom(self.owner, name[:-2])
        field = self.owner.fields[name]
        if isinstance(field, AttributeField):
            return Property(field)
        if isinstance(field, RegionField):
            return Regions(field, suffix == "args", self.owner)
        if isinstance(field, SuccessorField):
            return Successor(field)
        assert isinstance(field, OperandField | ResultField)
        return Operands(field) if isinstance(field, OperandField) and not suffix else Types(field)

    def print(self, printer: Printer, op: Op) -> None:
        for element in self.elements:
            element.print(printer, op)

    def parse(self, parser: Parser) -> Op:
        start, parsed = parser.pos, Parsed()
        for element in self.elements:
            element.require(parser, parsed)
        properties = parsed.properties
        for key in self.owner.property_keys & parsed.attributes.keys():
            properties[key] = parsed.attributes.pop(key)
        groups = [self._resolve(parser, parsed, f, start) for f in self.owner.operand_fields]
        results = [f for f in self.owner.fields.values() if isinstance(f, ResultField)]
        return self.owner.create(
            operands=self.owner.join_groups(groups, properties),
            result_types=[parsed.types.get(f.name, [f.default])[0] for f in results],
            properties=properties,
            attributes=parsed.attributes,
            successors=parsed.successors,
            regions=parsed.regions,
        )

    def _resolve(
        self, parser: Parser, parsed: Parsed, field: OperandField, start: int
    ) -> Sequence[SSAValue]:
        entries = parsed.operands.get(field.name)
        if entries is None:
            if isinstance(field, ScalarField) and not field.inline:
                self._adopt_number(parser, parsed, field, start)
            return ()
        types: Sequence[Attribute | None] = parsed.types.get(field.name) or [field.type] * len(
            entries
        )
        if len(types) != len(entries):
            parser.raise_error(f"{len(entries)} values have {len(types)} types", start, start)
        values = [
            entry if isinstance(entry, int) else resolve(parser, entry, type_)
            for entry, type_ in zip(entries, types, strict=True)
        ]
        listed = isinstance(field, MixedField | VariadicField)
        try:
            return field.store(values if listed else values[0], parsed.properties)
        except ValueError as wanted:
            parser.raise_error(f"'{field.name}' must be {wanted}", start, start)

    def _adopt_number(self, parser: Parser, parsed: Parsed, field: ScalarField, start: int) -> None:
        """Older syntax gives in the dictionary what is now an operand, in any integer type."""
        attr = parsed.properties.get(field.key)
        if attr is None and field.default is REQUIRED:
            parser.raise_error(f"{self.owner.name} needs '{field.name}'", start, start)
        try:
            number = field.default if attr is None else codecs.I32.decode(attr)
        except ValueError as wanted:
            parser.raise_error(f"'{field.name}' must be {wanted}", start, start)
        field.store(number, parsed.properties)


def resolve(parser: Parser, operand: UnresolvedOperand, type_: Attribute | None) -> SSAValue:
    """The value that `operand` names. Without a type, it must have been defined already."""
    if type_ is None:
        known = parser.ssa_values.get(operand.operand_name, ())
        if operand.index >= len(known):
            parser.raise_error(f"%{operand.operand_name} is not defined here", operand.span)
        return known[operand.index]
    return parser.resolve_operand(operand, type_)


def parse_any(parser: Parser, syntaxes: Sequence[Syntax]) -> Op:
    """Parses the first of `syntaxes` that fits, or fails as the one that got furthest."""
    start = parser.pos
    failures: list[ParseError] = []
    for syntax in syntaxes:
        if failures:
            parser._resume_from(start)
        try:
            return syntax.parse(parser)
        except ParseError as failure:
            failures.append(failure)
    raise max(failures, key=lambda failure: failure.span.start)
