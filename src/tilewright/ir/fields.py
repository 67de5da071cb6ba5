"""The kinds of field that an op declares, each read and written as a plain Python value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, i32, i64
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from tilewright.diagnostics import DesignError, caller_location
from tilewright.ir import codecs
from tilewright.ir.codecs import Codec
from tilewright.ir.wiring import item

if TYPE_CHECKING:
    from tilewright.ir.op import Op

Scalar = int | SSAValue
"""A number known when compiling, or the value that holds it at run time."""

SEGMENTS = "operandSegmentSizes"
REQUIRED: Any = object()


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
            raise misfit(op.name, self, value, wanted) from None

    def store(self, value: Any, properties: dict[str, Attribute]) -> None:
        if value is None or (isinstance(value, (int, str, tuple)) and value == self.default):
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
            return item(op._operands, self.position)
        if len(op._operands) == op.fixed_operands and (self.varies or self.key in op.properties):
            return self.load((), op.properties)
        return self.load(op.operand_groups()[self.position], op.properties)

    def __set__(self, op: Op, value: Any) -> None:
        groups = op.operand_groups()
        try:
            groups[self.position] = self.store(value, op.properties)
        except ValueError as wanted:
            raise misfit(op.name, self, value, wanted) from None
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
        if type(value) is not int and isinstance(value, (SSAValue, Operation)):
            return (_as_value(value),)
        if value is not None:
            properties[self.key] = codecs.I32.encode(value)
        return ()


class MixedField(OperandField):
    """A list of i64, of which those known when compiling are in the property `static_<name>`."""

    varies = True

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.key = name, f"static_{name}"

    def spelled(
        self, values: Sequence[SSAValue], properties: dict[str, Attribute]
    ) -> Sequence[Scalar]:
        attr = properties.get(self.key)
        numbers = () if attr is None else codecs.DENSE_I64.decode(attr)
        if numbers.count(DYNAMIC_INDEX) != len(values):
            raise ValueError("a list with one operand for each dynamic entry")
        if not values:
            return numbers
        dynamic = iter(values)
        return [next(dynamic) if number == DYNAMIC_INDEX else number for number in numbers]

    def load(self, values: Sequence[SSAValue], properties: dict[str, Attribute]) -> Any:
        spelled = self.spelled(values, properties)
        return tuple(map(folded, spelled) if values else spelled)

    def store(self, value: Any, properties: dict[str, Attribute]) -> Sequence[SSAValue]:
        if not value:
            properties.pop(self.key, None)
            return ()
        entries = [int(v) if hasattr(v, "__index__") else _as_value(v) for v in value]
        if any(isinstance(v, int) and not DYNAMIC_INDEX < v < -DYNAMIC_INDEX for v in entries):
            raise ValueError("a list of 64-bit integers")
        numbers = [v if isinstance(v, int) else DYNAMIC_INDEX for v in entries]
        properties[self.key] = codecs.DENSE_I64.encode(numbers)
        return [v for v in entries if not isinstance(v, int)]


class ResultField(Field):
    def __init__(self, type_: Attribute | None) -> None:
        self.type, self.default = type_, REQUIRED if type_ is None else type_

    def __get__(self, op: Op | None, owner: type) -> Any:
        return self if op is None else item(op.results, 0)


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


def misfit(op_name: str, field: Field, value: object, wanted: ValueError) -> DesignError:
    shown = "a run-time value" if isinstance(value, SSAValue) else repr(value)
    message = f"'{field.name}' of {op_name} is {shown}, but must be {wanted}"
    return DesignError(message, caller_location())
