"""MLIR text to IR, with a line on every op and errors in our own form."""

from __future__ import annotations

import bisect
import importlib
import math
import re
from array import array
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    Builtin,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    IntegerType,
    LocationAttr,
    ModuleOp,
    TensorType,
    UnknownLoc,
)
from xdsl.ir import Attribute, Block, Dialect, Operation, Region, SSAValue
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from tilewright import limits
from tilewright.collector import collecting_seldom
from tilewright.diagnostics import DesignError, Location
from tilewright.files import read_text
from tilewright.ir.dialects import aie, aiex, attributes, std
from tilewright.ir.excess import TOO_MANY_ELEMENTS, TOO_MUCH_DATA, excess_in
from tilewright.ir.fields import SEGMENTS, AttributeField
from tilewright.ir.later_accesses import respell
from tilewright.ir.lexer import Lexer
from tilewright.ir.locations import decode_location, set_location
from tilewright.ir.op import DECLARED, Op
from tilewright.ir.repeats import SequenceReader
from tilewright.progress import activity

_XDSL_DIALECTS = {
    "affine": "Affine",
    "arith": "Arith",
    "cf": "Cf",
    "dlti": "DLTI",
    "func": "Func",
    "llvm": "LLVM",
    "math": "Math",
    "memref": "MemRef",
    "scf": "Scf",
    "ub": "UB",
    "vector": "Vector",
}
_OUR_ATTRIBUTES: dict[str, list[type[Attribute]]] = {
    "aie": attributes.AIE_ATTRIBUTES,
    "aiex": [attributes.BlockFloatType],
}
_OLDER_OP_NAMES = {"aiex.runtime_sequence": aie.RuntimeSequenceOp.name}
_DECLARING_MODULES = (aie, aiex, std)  # Importing them fills `DECLARED`.
_PLAIN_TYPE = re.compile(r"(?:memref|vector)<\w++>|(?:i32|i64|index)(?![\w$.])")
_SPLAT = re.compile(r"<\s*[-+\w.]+\s*>")
_LOCATION_ALIAS = re.compile(r"^(#[\w$.-]+) *= *loc\(", re.MULTILINE)
# What xDSL raises, besides ParseError, on text that is well formed but makes no sense.
_MALFORMED = (DiagnosticException, ValueError, TypeError, AssertionError, ArithmeticError)
_AFFINE = re.compile(r"(?:->|>\s*+=|//[^\n]*+|[^>])*+")
_AFFINE_OPERATORS = 100


def _dialect(name: str) -> Dialect:
    """xDSL's dialect of this name, if it has one, with our ops added or put in their place."""
    ops: dict[str, type[Operation]] = {}
    attrs: list[type[Attribute]] = list(_OUR_ATTRIBUTES.get(name, ()))
    if name in _XDSL_DIALECTS:
        theirs = getattr(importlib.import_module(f"xdsl.dialects.{name}"), _XDSL_DIALECTS[name])
        ops = {op.name: op for op in theirs.operations}
        attrs += theirs.attributes
    ops |= {key: op for key, op in DECLARED.items() if key.startswith(f"{name}.")}
    return Dialect(name, list(ops.values()), attrs)


def new_context(*, allow_unregistered: bool = False) -> Context:
    context = Context(allow_unregistered=allow_unregistered)
    context.load_dialect(Builtin)
    for name in (*_XDSL_DIALECTS, *_OUR_ATTRIBUTES, "index"):
        context.register_dialect(name, partial(_dialect, name))
    return context


class _Scope(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies the visible values for each region, which makes a text of tasks quadratic.

    Our parser takes a region's own values off the end instead.
    """

    def copy(self) -> _Scope:
        return self


class _Parser(Parser):
    def __init__(self, context: Context, text: str, filename: str, first_line: int) -> None:
        self.filename, self.first_line = filename, first_line
        self.line_starts = array("q", [0])
        self.line_starts.extend(match.end() for match in re.finditer("\n", text))
        self.depth = self.expansion = 0
        self.rolled = False
        self.later_accesses: list[aie.LaterAccess] = []
        self.access_attributes: dict[str, Attribute] = {}
        self.plain_types: dict[str, Attribute | None] = {}
        self.read_locations: dict[str, LocationAttr] = {}
        self.last_kind: type[Operation] | None = None
        self.aliased_locations = {
            m[1]: m.end() - len("loc(") for m in _LOCATION_ALIAS.finditer(text)
        }
        super().__init__(context, "", filename)
        self.ssa_values = _Scope()
        self._resume_from(ParserState(Lexer(Input(text, filename))))

    def location_at(self, position: int) -> Location:
        line = bisect.bisect_right(self.line_starts, position) - 1
        return Location(
            self.filename, self.first_line + line, position - self.line_starts[line] + 1
        )

    def parse_whole(self) -> ModuleOp:
        self._refuse_oversized()
        ops = []
        while self._current_token.kind != MLIRTokenKind.EOF:
            if self._current_token.text in self.aliased_locations:
                self._consume_token()
                self.parse_punctuation("=")
                self.parse_optional_location()
            elif self._current_token.text[0] in "#!":
                self._parse_alias_def()  # type: ignore[no-untyped-call]
            else:
                ops.append(self.expect(self.parse_optional_operation, "expected an op"))
        for name, uses in self.forward_ssa_references.items():
            user = next((use.operation for value in uses.values() for use in value.uses), None)
            location = decode_location(user.location) if user else self.location_at(0)
            raise DesignError(f"%{name} is used here, but never defined", location)
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        module = ModuleOp(ops)
        set_location(module, Location(self.filename))
        return module

    def _refuse_oversized(self) -> None:
        """Parsing would take minutes to find out."""
        if found := excess_in(self.lexer.input.content):
            self.raise_error(found.message, found.position)

    def _parse_block_body(self, block: Block) -> None:
        if self.rolled and self.last_kind is aie.RuntimeSequenceOp:
            return SequenceReader(self, self.location_at).read(block)
        while (op := self.parse_optional_operation()) is not None:
            block.add_op(op)

    def parse_optional_region(self, arguments: Any = None) -> Region | None:
        visible = len(self.ssa_values)
        try:
            return super().parse_optional_region(arguments)
        finally:
            while len(self.ssa_values) > visible:
                self.ssa_values.popitem()

    def _go_deeper(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            self.raise_error(f"this is nested more than {limits.NESTING} deep")

    def _nested(self, parse: Callable[[], Any]) -> Any:
        self._go_deeper()
        try:
            return parse()
        finally:
            self.depth -= 1

    def parse_optional_attribute(self) -> Attribute | None:
        return self._nested(super().parse_optional_attribute)  # type: ignore[no-any-return]

    def _short_affine(self, parse: Callable[[], Any]) -> Any:
        """Each operator deepens the tree of an expression, over which every tool recurses."""
        start, extent = self.pos, _AFFINE.match(self.lexer.input.content, self.pos)
        for term in extent[0].split(",") if extent else ():
            if len(re.findall(r"[-+*]|div|mod", term)) > _AFFINE_OPERATORS:
                message = f"an affine expression has more than {_AFFINE_OPERATORS} operators"
                raise DesignError(message, self.location_at(start))
        return parse()

    def parse_affine_map(self) -> Any:
        return self._short_affine(super().parse_affine_map)

    def parse_affine_set(self) -> Any:
        return self._short_affine(super().parse_affine_set)

    def parse_affine_map_of_ssa_ids(self) -> Any:
        """Attributes may follow the subscripts of an affine access, where xDSL expects none."""
        subscripts = super().parse_affine_map_of_ssa_ids()
        self.access_attributes = self.parse_optional_attr_dict()
        return subscripts

    def _finish_affine(self, op: Operation) -> None:
        if op.name in std.AFFINE_ACCESSES:
            op.attributes.update(self.access_attributes)
            self.access_attributes = {}
        elif self._current_token.text == "{":
            op.attributes.update(self.parse_optional_attr_dict())
            op.location = self.parse_optional_location() or op.location

    def parse_optional_type(self) -> Any:
        """A text names the same few plain types on most of its lines, so each is read once."""
        found = _PLAIN_TYPE.match(self.lexer.input.content, self.pos)
        if found is None:
            return self._nested(super().parse_optional_type)
        if found[0] in self.plain_types:
            self._resume_from(found.end())
        else:
            self.plain_types[found[0]] = super().parse_optional_type()
        return self.plain_types[found[0]]

    def parse_ranked_shape(self) -> tuple[list[int], Attribute]:
        """Unlike xDSL's, this takes spaces around each `x`."""
        sizes = []
        while self._current_token.text[:1] in tuple("?0123456789"):
            sizes.append(self.parse_shape_dimension())
            self.parse_shape_delimiter()
        if math.prod(size for size in sizes if size > 0) > limits.ELEMENTS:
            self.raise_error("this shape has more than 2^48 elements")
        return sizes, self.parse_type()

    def parse_comma_separated_list(
        self, delimiter: Any, parse: Callable[[], Any], context_msg: str = ""
    ) -> list[Any]:
        """A single result type needs no brackets, as in `iter_args(...) -> i32`."""
        if parse == self.parse_attribute and self._current_token.text != "(":
            delimiter = self.Delimiter.NONE if delimiter is self.Delimiter.PAREN else delimiter
        if self._current_token.text == ":" and getattr(self.last_kind, "name", "") == "scf.while":
            return []  # MLIR leaves out these brackets if the loop carries nothing.
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def _parse_location(self) -> LocationAttr:
        """MLIR defines location aliases after their uses, so look ahead for the definition."""
        definition = self.aliased_locations.get(self._current_token.text)
        if definition is None:
            return self._nested(super()._parse_location)  # type: ignore[no-any-return]
        name = self._consume_token().text
        if name not in self.read_locations:
            resume = self.pos
            self._resume_from(definition)
            self.read_locations[name] = self._nested(self.parse_optional_location) or UnknownLoc()
            self._resume_from(resume)
        return self.read_locations[name]

    def _get_op_by_name(self, name: str) -> type[Operation]:
        name = _OLDER_OP_NAMES.get(name, name)
        found = self.ctx.get_optional_op(name, dialect_stack=("builtin", "func"))
        if found is None:
            start = self.lexer.input.content.rfind(name, 0, self.pos)
            self.raise_error(f"there is no op '{name}'", max(start, 0))
        self.last_kind = found
        return found

    def parse_operation(self) -> Operation:
        start = self.pos
        self._go_deeper()  # Python's stack has no room for `_nested` at each level.
        try:
            op = super().parse_operation()
            if isinstance(op, Op):
                _settle(op)
            elif isinstance(op, aie.LaterAccess):
                self.later_accesses.append(op)
            elif op.name in std.AFFINE_WITHOUT_ATTRIBUTES:
                self._finish_affine(op)
        except (*_MALFORMED, LookupError, NotImplementedError) as failure:
            if isinstance(failure, DesignError):
                raise
            self.raise_error(f"this op is malformed: {failure}", start)
        except DesignError as failure:
            if failure.diagnostic.location and failure.diagnostic.location.column:
                raise
            self.raise_error(failure.diagnostic.message, start)
        finally:
            self.depth -= 1
        if decode_location(op.location) is None:
            name = self.lexer.input.content.find(op.name.removeprefix("func."), start, start + 200)
            set_location(op, self.location_at(start if name < 0 else name))
        return op

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        """Unlike xDSL's, this reads a float in hexadecimal as its bits, and a splat only once."""
        self.dense_elements: list[AttrParser._TensorLiteralElement] = []
        self.is_splat = bool(_SPLAT.match(self.lexer.input.content, self.pos))
        attr = super().parse_dense_int_or_fp_elements_attr(type and self._type_to_read(type))
        element_type, data = attr.get_element_type(), bytearray(attr.data.data)
        for position, element in enumerate(self.dense_elements):
            in_hex = isinstance(element_type, AnyFloat) and element.span.text[:2] in ("0x", "0X")
            if in_hex and isinstance(element.value, int):
                size = element_type.compile_time_size
                bits = element.value.to_bytes(size, "little")
                data[position * size : (position + 1) * size] = bits
        copies = self.dense_type.element_count() if self.is_splat else 1
        return DenseIntOrFPElementsAttr(self.dense_type, BytesAttr(bytes(data) * copies))

    def _parse_tensor_literal_element(self) -> AttrParser._TensorLiteralElement:
        self.dense_elements.append(element := super()._parse_tensor_literal_element())
        return element

    def _parse_dense_literal_type(self) -> Any:
        return self._type_to_read(super()._parse_dense_literal_type())

    def _type_to_read(self, type_: Any) -> Any:
        self.dense_type, count = type_, type_.element_count()
        if count > limits.DENSE_ELEMENTS:
            self.raise_error(TOO_MANY_ELEMENTS)
        self.expansion += 4 * count
        if self.expansion > limits.EXPANSION:
            self.raise_error(TOO_MUCH_DATA)
        return TensorType(type_.element_type, [1]) if self.is_splat else type_

    def _parse_optional_integer_or_float_type(self) -> Any:
        start, found = self.pos, super()._parse_optional_integer_or_float_type()
        if isinstance(found, IntegerType) and found.width.data > limits.INTEGER_BITS:
            self.raise_error(f"an integer may have at most {limits.INTEGER_BITS} bits", start)
        return found


def _settle(op: Op) -> None:
    """Brings a freshly parsed op into the one form that passes see."""
    for key in op.properties.keys() - op.property_keys:
        op.attributes[key] = op.properties.pop(key)
    for key in op.attributes.keys() & op.property_keys:
        op.properties[key] = op.attributes.pop(key)
    if not op.has_segments:
        op.properties.pop(SEGMENTS, None)
    for field in op.fields.values():
        if isinstance(field, AttributeField) and field.key in op.properties:
            try:
                field.store(field.codec.decode(op.properties[field.key]), op.properties)
            except ValueError as wanted:
                raise DesignError(f"'{field.name}' of {op.name} must be {wanted}") from None
    op.adopt_older_form()
    for region in op.regions if op.implicit_end else ():
        if (block := region.blocks.last) and isinstance(block.last_op, aie.EndOp):
            block.erase_op(block.last_op)


def _run(parse: Callable[[_Parser], Any], text: str, name: str, line: int, lenient: bool) -> Any:
    parser = _Parser.__new__(_Parser)
    try:
        parser.__init__(new_context(allow_unregistered=lenient), text, name, line)  # type: ignore[misc]
        with collecting_seldom():
            parsed = parse(parser)
        for access in parser.later_accesses:
            respell(access)
        return parsed
    except ParseError as failure:
        message = re.sub(r"^[A-Z](?![A-Z])", lambda first: first[0].lower(), failure.msg)
        raise DesignError(message.rstrip(".!"), parser.location_at(failure.span.start)) from None
    except RecursionError:
        raise DesignError("this is nested too deeply", parser.location_at(parser.pos)) from None
    except (*_MALFORMED, LookupError, NotImplementedError) as failure:
        raise DesignError(f"this is malformed: {failure}", parser.location_at(parser.pos)) from None


def parse_module(
    text: str,
    filename: str = "<text>",
    *,
    first_line: int = 1,
    allow_unregistered: bool = False,
    rolled: bool = False,
) -> ModuleOp:
    """Parses a file's worth of ops, wrapping them in a module unless they are one.

    With `rolled`, long sequences are rolled up as they are read.
    """

    def parse(parser: _Parser) -> ModuleOp:
        parser.rolled = rolled
        return parser.parse_whole()

    with activity(f"reading '{filename}'"):
        module: ModuleOp = _run(parse, text, filename, first_line, allow_unregistered)
    return module


def read_design(path: Path) -> ModuleOp:
    """The module in a file, for compiling."""
    return parse_module(read_text(path), str(path), rolled=True)


def parse_attribute(text: str) -> Attribute:
    """Parses one attribute or type."""
    attr: Attribute = _run(_Parser.parse_attribute, text, "<text>", 1, False)
    return attr
