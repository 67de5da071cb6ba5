"""Declaring an op: fields that read and write as plain Python values, over an xDSL operation.

    class LockOp(Op):
        name = "aie.lock"
        tile: SSAValue = operand(index)
        lockID: int | None = attribute(NATURAL, default=None)
        result: OpResult = result(index)
        syntax = "($tile[[, $lockID]])$attrs"

The constructor takes the fields by position or by name; a result whose type is not fixed takes
that type. `syntax.py` describes the format strings.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, i32, i64
from xdsl.ir import Attribute, Block, Operation, OpResult, OpTraits, Region, SSAValue
from xdsl.irdl import traits_def

from tilewright.diagnostics import DesignError, caller_location
from tilewright.ir import codecs
from tilewright.ir.codecs import Codec

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from tilewright.ir.syntax import Syntax

Scalar = int | SSAValue
"""A number known when compiling, or the value that holds it at run time."""

SEGMENTS = "operandSegmentSizes"
REQUIRED: Any = object()
DECLARED: dict[str, type[Op]] = {}
"""Every op that a class statement has declared, by name."""


def constant_of(value: Scalar) -> int | None:
    """The number behind `value`, if it is one or comes from an integer `arith.constant`."""
    if isinstance(value, int):
        return value
    if isinstance(value, OpResult) and isinstance(value.op, arith.ConstantOp):
        attr = value.op.properties["value"]
        return attr.value.data if isinstance(attr, IntegerAttr) else None
    return None


def folded(value: Scalar) -> Scalar:
    number = constant_of(value)
    return value if number is None else number


def _as_value(given: Any) -> SSAValue:
    if isinstance(given, SSAValue):
        return given
    if isinstance(given, Operation) and len(given.results) == 1:
        return given.results[0]
    raise ValueError("a value")


class Field:
    """One named part of an op."""

    name: str
    default: Any = REQUIRED
    position = 0  # Among the operands, or the successors.

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class AttributeField(Field):
    """A property. It is left out while it has its default."""

    def __init__(self, codec: Codec, default: Any, key: str | None = None) -> None:
        self.codec, self.default, self.key = codec, default, key or ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.key = name, self.key or name

    def __get__(self, op: Op | None, owner: type) -> Any:
        if op is None:
            return self
        attr = op.properties.get(self.key)
        return self.default if attr is None else self.codec.decode(attr)

    def __set__(self, op: Op, value: Any) -> None:
        try:
            self.store(value, op.properties)
        except ValueError as wanted:
            raise _misfit(op.name, self, value, wanted) from None

    def store(self, value: Any, properties: dict[str, Attribute]) -> None:
        if value is None or (isinstance(value, int | str | tuple) and value == self.default):
            properties.pop(self.key, None)
        else:
            properties[self.key] = self.codec.encode(value)


class OperandField(Field):
    """One operand. Subclasses stand for a varying number of them."""

    varies = False
    key = ""  # The property that holds the field's static part, if it has one.

    def __init__(self, type_: Attribute | None, default: Any = REQUIRED) -> None:
        self.type, self.default = type_, default

    def __get__(self, op: Op | None, owner: type) -> Any:
        if op is None:
            return self
        if self.position < op.fixed_operands:
            return op._operands[self.position]
        return self.load(op.operand_groups()[self.position], op.properties)

    def __set__(self, op: Op, value: Any) -> None:
        groups = op.operand_groups()
        try:
            groups[self.position] = self.store(value, op.properties)
        except ValueError as wanted:
            raise _misfit(op.name, self, value, wanted) from None
        op.operands = op.join_groups(groups, op.properties)

    def load(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> Any:
        return values[0]

    def store(self, value: Any, properties: dict[str, Attribute]) -> Sequence[SSAValue]:
        return (_as_value(value),)


class OptionalField(OperandField):
    varies = True

    def load(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> Any:
        return values[0] if values else None

    def store(self, value: Any, properties: dict[str, Attribute]) -> Sequence[SSAValue]:
        return () if value is None else (_as_value(value),)


class VariadicField(OperandField):
    varies = True

    def load(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> Any:
        return tuple(values)

    def store(self, value: Any, properties: dict[str, Attribute]) -> Sequence[SSAValue]:
        return tuple(map(_as_value, value))


class ScalarField(OperandField):
    """An i32 that is a property when it is a number, and an operand otherwise.

    Where the text allows only an operand, the printer supplies the constant. So passes, builders
    and the older syntax all deal in numbers, and a long sequence has a third of the ops.
    """

    def __init__(self, default: Any, static: str | None) -> None:
        super().__init__(i32, default)
        self.key = static or ""
        self.inline = self.varies = static is not None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.key = name, self.key or name

    def load(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> Any:
        if values:
            return folded(values[0])
        attr = properties.get(self.key)
        return self.default if attr is None else codecs.I32.decode(attr)

    def store(self, value: Any, properties: dict[str, Attribute]) -> Sequence[SSAValue]:
        properties.pop(self.key, None)
        if isinstance(value, SSAValue | Operation):
            return (_as_value(value),)
        if value is not None:
            properties[self.key] = codecs.I32.encode(value)
        return ()


class MixedField(OperandField):
    """A list of i64, of which those known when compiling are in the property `static_<name>`."""

    varies = True

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.key = name, f"static_{name}"

    def spelled(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> list[Scalar]:
        attr = properties.get(self.key)
        numbers = () if attr is None else codecs.DENSE_I64.decode(attr)
        if numbers.count(DYNAMIC_INDEX) != len(values):
            raise ValueError("a list with one operand for each dynamic entry")
        dynamic = iter(values)
        return [next(dynamic) if number == DYNAMIC_INDEX else number for number in numbers]

    def load(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> Any:
        return tuple(map(folded, self.spelled(values, properties)))

    def store(self, value: Any, properties: dict[str, Attribute]) -> Sequence[SSAValue]:
        entries = [int(v) if hasattr(v, "__index__") else _as_value(v) for v in value or ()]
        if any(isinstance(v, int) and not DYNAMIC_INDEX < v < -DYNAMIC_INDEX for v in entries):
            raise ValueError("a list of 64-bit integers")
        properties.pop(self.key, None)
        if entries:
            numbers = (v if isinstance(v, int) else DYNAMIC_INDEX for v in entries)
            properties[self.key] = codecs.DENSE_I64.encode(numbers)
        return [v for v in entries if not isinstance(v, int)]


class ResultField(Field):
    def __init__(self, type_: Attribute | None) -> None:
        self.type, self.default = type_, REQUIRED if type_ is None else type_

    def __get__(self, op: Op | None, owner: type) -> Any:
        return self if op is None else op.results[0]


class RegionField(Field):
    """A region, or with `many` all of them. By default it is one empty block."""

    def __init__(self, many: bool) -> None:
        self.many, self.default = many, None

    def __get__(self, op: Op | None, owner: type) -> Any:
        return self if op is None else op.regions if self.many else op.regions[0]


class SuccessorField(Field):
    def __get__(self, op: Op | None, owner: type) -> Any:
        return self if op is None else op.successors[self.position]


def attribute(codec: Codec, *, default: Any = REQUIRED, key: str | None = None) -> Any:
    return AttributeField(codec, default, key)


def operand(type_: Attribute | None = None) -> Any:
    return OperandField(type_)


def optional_operand(type_: Attribute | None = None) -> Any:
    return OptionalField(type_, None)


def operands(type_: Attribute | None = None) -> Any:
    return VariadicField(type_, ())


def scalar(*, default: Any = REQUIRED, static: str | None = None) -> Any:
    return ScalarField(default, static)


def mixed() -> Any:
    return MixedField(i64, ())


def result(type_: Attribute | None = None) -> Any:
    return ResultField(type_)


def region(*, many: bool = False) -> Any:
    return RegionField(many)


def successor() -> Any:
    return SuccessorField()


def _misfit(op_name: str, field: Field, value: object, wanted: ValueError) -> DesignError:
    shown = "a run-time value" if isinstance(value, SSAValue) else repr(value)
    message = f"'{field.name}' of {op_name} is {shown}, but must be {wanted}"
    return DesignError(message, caller_location())


class Op(Operation):
    """An operation declared by its fields."""

    traits: ClassVar[OpTraits] = traits_def()
    syntax: ClassVar[str] = "$attrs"
    older_syntax: ClassVar[tuple[str, ...]] = ()
    """Earlier spellings, which are read but never printed."""
    parents: ClassVar[tuple[str, ...]] = ()
    """The ops that this one may stand in directly; any, if empty."""
    implicit_end: ClassVar[bool] = False
    """Whether the `aie.end` of its region exists only in the generic form of the text."""
    terminated_in_generic_form: ClassVar[bool] = True

    fields: ClassVar[dict[str, Field]] = {}
    operand_fields: ClassVar[tuple[OperandField, ...]] = ()
    fixed_operands: ClassVar[int] = 0
    has_segments: ClassVar[bool] = False
    property_keys: ClassVar[frozenset[str]] = frozenset()
    _compiled: ClassVar[tuple[Syntax, ...]]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            DECLARED[cls.name] = cls
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        cls.fields = cls.fields | own
        fields = list(cls.fields.values())
        cls.operand_fields = tuple(f for f in fields if isinstance(f, OperandField))
        successors = [f for f in fields if isinstance(f, SuccessorField)]
        for group in (cls.operand_fields, successors):
            for position, field in enumerate(group):
                field.position = position
        plain = [type(f) is OperandField for f in cls.operand_fields]
        cls.fixed_operands = (plain + [False]).index(False)
        cls.has_segments = sum(f.varies for f in cls.operand_fields) > 1
        keys = {f.key for f in fields if isinstance(f, AttributeField | OperandField)}
        cls.property_keys = frozenset(keys - {""} | {SEGMENTS})

    def __init__(self, *positional: Any, **named: Any) -> None:
        given = dict(zip(self.fields, positional, strict=False), **named)
        if len(given) < len(positional) + len(named) or given.keys() - self.fields.keys():
            raise TypeError(f"{self.name} takes each of these once: {', '.join(self.fields)}")
        properties: dict[str, Attribute] = {}
        groups: list[Sequence[SSAValue]] = []
        types: list[Any] = []
        regions: list[Region] = []
        successors: list[Any] = []
        for name, field in self.fields.items():
            value = given.get(name)
            if value is None and (value := field.default) is REQUIRED:
                raise DesignError(f"{self.name} needs '{name}'", caller_location())
            try:
                if isinstance(field, AttributeField):
                    field.store(value, properties)
                elif isinstance(field, OperandField):
                    groups.append(field.store(value, properties))
                elif isinstance(field, ResultField):
                    types.append(value)
                elif isinstance(field, RegionField):
                    regions += list(value or ()) if field.many else [self._as_region(value)]
                else:
                    successors.append(value)
            except ValueError as wanted:
                raise _misfit(self.name, field, value, wanted) from None
        super().__init__(
            operands=self.join_groups(groups, properties),
            result_types=types,
            properties=properties,
            successors=successors,
            regions=regions,
        )

    @staticmethod
    def _as_region(given: Region | Iterable[Operation] | None) -> Region:
        return given if isinstance(given, Region) else Region(Block(given or ()))

    @classmethod
    def join_groups(
        cls, groups: Sequence[Sequence[SSAValue]], properties: dict[str, Attribute]
    ) -> list[SSAValue]:
        if cls.has_segments:
            properties[SEGMENTS] = codecs.DENSE_I32.encode(map(len, groups))
        return [value for group in groups for value in group]

    def operand_groups(self) -> list[Sequence[SSAValue]]:
        """The operands of each operand field. Raises `ValueError` if they do not add up."""
        values, properties = tuple(self._operands), self.properties
        if self.has_segments and SEGMENTS in properties:
            counts = list(codecs.DENSE_I32.decode(properties[SEGMENTS]))
        else:
            counts = [int(not f.varies and f.key not in properties) for f in self.operand_fields]
            varying = next((f for f in self.operand_fields if f.varies), None)
            if varying is not None:
                counts[varying.position] = max(0, len(values) - sum(counts))
        if len(counts) != len(self.operand_fields) or sum(counts) != len(values):
            raise ValueError(f"{self.name} has the wrong number of operands")
        groups: list[Sequence[SSAValue]] = []
        start = 0
        for count in counts:
            groups.append(values[start : start + count])
            start += count
        return groups

    def result_name(self) -> str | None:
        """What the printer calls the result, if not just a number."""
        return None

    def adopt_older_form(self) -> None:
        """Rewrites, just after parsing, whatever an earlier release spelled differently."""

    @classmethod
    def _syntaxes(cls) -> tuple[Syntax, ...]:
        if "_compiled" not in vars(cls):
            from tilewright.ir.syntax import Syntax

            cls._compiled = tuple(Syntax(cls, text) for text in (cls.syntax, *cls.older_syntax))
        return cls._compiled

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        from tilewright.ir.syntax import parse_any

        op = parse_any(parser, cls._syntaxes())
        assert isinstance(op, cls)
        return op

    def print(self, printer: Printer) -> None:
        self._syntaxes()[0].print(printer, self)
