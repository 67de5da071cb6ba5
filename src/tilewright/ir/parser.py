"""MLIR text to IR, with a line on every op and errors in our own form."""

from __future__ import annotations

import bisect
import importlib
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
    DenseIntOrFPElementsAttr,
    LocationAttr,
    ModuleOp,
    UnknownLoc,
)
from xdsl.ir import Attribute, Block, Dialect, Operation
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from tilewright.diagnostics import DesignError, Location
from tilewright.files import read_text
from tilewright.ir.dialects import aie, aiex, attributes, std
from tilewright.ir.locations import decode_location, set_location
from tilewright.ir.op import DECLARED, SEGMENTS, AttributeField, Op
from tilewright.ir.rolls import Roller

MAX_NESTING = 100
MAX_DENSE_ELEMENTS = 1 << 24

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
_DECLARING_MODULES = (aie, aiex, std)
_LOCATION_ALIAS = re.compile(r"^(#[\w$.-]+) *= *loc\(", re.MULTILINE)
# What xDSL raises, besides ParseError, on text that is well formed but makes no sense.
_MALFORMED = (DiagnosticException, ValueError, TypeError, AssertionError, ArithmeticError)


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


class _Lexer(MLIRLexer):
    # xDSL's own pattern takes exponential time on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')


class _Parser(Parser):
    def __init__(self, context: Context, text: str, filename: str, first_line: int) -> None:
        self.filename, self.first_line = filename, first_line
        self.line_starts = array("q", [0])
        self.line_starts.extend(match.end() for match in re.finditer("\n", text))
        self.depth = 0
        self.rolled = False
        self.last_kind: type[Operation] | None = None
        self.aliased_locations = {
            m[1]: m.end() - len("loc(") for m in _LOCATION_ALIAS.finditer(text)
        }
        super().__init__(context, "", filename)
        self._resume_from(ParserState(_Lexer(Input(text, filename))))

    def location_at(self, position: int) -> Location:
        line = bisect.bisect_right(self.line_starts, position) - 1
        return Location(
            self.filename, self.first_line + line, position - self.line_starts[line] + 1
        )

    def parse_whole(self) -> ModuleOp:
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

    def _parse_block_body(self, block: Block) -> None:
        roller = Roller() if self.rolled and self.last_kind is aie.RuntimeSequenceOp else None
        while (op := self.parse_optional_operation()) is not None:
            block.add_op(op)
            if roller:
                roller.take(op)
        if roller:
            roller.finish()

    def _nested(self, parse: Callable[[], Any]) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.raise_error(f"this is nested more than {MAX_NESTING} deep")
        try:
            return parse()
        finally:
            self.depth -= 1

    def parse_optional_attribute(self) -> Attribute | None:
        return self._nested(super().parse_optional_attribute)  # type: ignore[no-any-return]

    def parse_ranked_shape(self) -> tuple[list[int], Attribute]:
        """Unlike xDSL's, this takes spaces around each `x`."""
        sizes = []
        while self._current_token.text[:1] in tuple("?0123456789"):
            sizes.append(self.parse_shape_dimension())
            self.parse_shape_delimiter()
        return sizes, self.parse_type()

    def parse_comma_separated_list(
        self, delimiter: Any, parse: Callable[[], Any], context_msg: str = ""
    ) -> list[Any]:
        """A single result type needs no brackets, as in `iter_args(...) -> i32`."""
        if parse == self.parse_attribute and self._current_token.text != "(":
            delimiter = self.Delimiter.NONE if delimiter is self.Delimiter.PAREN else delimiter
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def _parse_location(self) -> LocationAttr:
        """MLIR defines location aliases after their uses, so look ahead for the definition."""
        definition = self.aliased_locations.get(self._current_token.text)
        if definition is None:
            return self._nested(super()._parse_location)  # type: ignore[no-any-return]
        self._consume_token()
        resume = self.pos
        self._resume_from(definition)
        location = self._nested(self.parse_optional_location)
        self._resume_from(resume)
        return location or UnknownLoc()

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
        try:
            op: Operation = self._nested(super().parse_operation)
            if isinstance(op, Op):
                _settle(op)
        except (*_MALFORMED, LookupError, NotImplementedError) as failure:
            if isinstance(failure, DesignError):
                raise
            self.raise_error(f"this op is malformed: {failure}", start)
        except DesignError as failure:
            if failure.diagnostic.location and failure.diagnostic.location.column:
                raise
            self.raise_error(failure.diagnostic.message, start)
        if decode_location(op.location) is None:
            name = self.lexer.input.content.find(op.name.removeprefix("func."), start, start + 200)
            set_location(op, self.location_at(start if name < 0 else name))
        return op

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        """Reads a hexadecimal element of a float type as its bits, which xDSL does not."""
        elements: list[AttrParser._TensorLiteralElement] = []
        self.dense_elements = elements
        self.refuse_huge(type)
        attr = super().parse_dense_int_or_fp_elements_attr(type)
        element_type = attr.get_element_type()
        in_hex = [element.span.text.lower().startswith("0x") for element in elements]
        if not isinstance(element_type, AnyFloat) or not any(in_hex):
            return attr
        size, data = element_type.compile_time_size, bytearray(attr.data.data)
        for position, element in enumerate(elements):
            if in_hex[position] and isinstance(element.value, int):
                data[position * size : (position + 1) * size] = element.value.to_bytes(
                    size, "little"
                )
        if len(elements) == 1:
            data = data[:size] * len(attr)
        return DenseIntOrFPElementsAttr(attr.type, attr.data.new(bytes(data)))

    def _parse_tensor_literal_element(self) -> AttrParser._TensorLiteralElement:
        self.dense_elements.append(element := super()._parse_tensor_literal_element())
        return element

    def _parse_dense_literal_type(self) -> Any:
        self.refuse_huge(type_ := super()._parse_dense_literal_type())
        return type_

    def refuse_huge(self, type_: Any) -> None:
        if type_ is not None and type_.element_count() > MAX_DENSE_ELEMENTS:
            self.raise_error(f"a constant may have at most {MAX_DENSE_ELEMENTS} elements")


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
        return parse(parser)
    except ParseError as failure:
        message = failure.msg[:1].lower() + failure.msg[1:].rstrip(".!")
        raise DesignError(message, parser.location_at(failure.span.start)) from None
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

    module: ModuleOp = _run(parse, text, filename, first_line, allow_unregistered)
    return module


def read_design(path: Path) -> ModuleOp:
    """The module in a file, for compiling."""
    return parse_module(read_text(path), str(path), rolled=True)


def parse_attribute(text: str) -> Attribute:
    """Parses one attribute or type."""
    attr: Attribute = _run(_Parser.parse_attribute, text, "<text>", 1, False)
    return attr
