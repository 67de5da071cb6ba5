"""Run-time values that behave like Python numbers and arrays, by recording ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from aie._errors import misuse, wrong_type
from aie.ir._graph import Value, _plain, as_value
from aie.ir._meaning import as_in_python, limits, may_be_negative, may_exceed, refuse_unsigned
from aie.ir._numpy import infer_mlir_type
from aie.ir._operation import Operation
from aie.ir._types import (
    DYNAMIC,
    Attribute,
    BF16Type,
    DenseElementsAttr,
    F16Type,
    F32Type,
    F64Type,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ShapedType,
    Type,
    VectorType,
)

INDEX, I1, I32 = IndexType(), IntegerType(1), IntegerType(32)
# The low bits of these results depend only on the low bits of the operands.
_MODULAR = ("addi", "subi", "muli", "andi", "ori", "xori")


def standard_op(name: str, operands: Sequence[Any], /, *results: Type, **properties: Any) -> Any:
    """Records one of MLIR's standard ops, and gives its result if it has exactly one."""
    op = Operation(name, {"operands": operands, **properties}, results)
    return op.result if len(results) == 1 else op


def is_number(given: object) -> bool:
    return isinstance(given, int | float | np.generic)


def element_type(type_: Type) -> Type:
    return type_.element_type if isinstance(type_, ShapedType) else type_


def constant_of(number: Any, type_: Type) -> Any:
    """Integers wrap, so that both 255 and -1 name the same eight bits."""
    refuse_unsigned(type_, "make a constant of")
    if isinstance(type_, ShapedType):
        number = DenseElementsAttr(number, type_)
    elif isinstance(type_, FloatType):
        number = float(number)
    elif not isinstance(type_, IntegerType | IndexType) or number != int(number):
        raise misuse(f"{number!r} is not a value of the type {type_}")
    elif isinstance(type_, IndexType):
        number = int(number)
    else:
        span, number = 1 << type_.width, int(number)
        if not -span // 2 <= number < span:
            raise misuse(f"{number} does not fit in the type {type_}")
        signed = type_.width > 1
        number = (number + signed * span // 2) % span - signed * span // 2
    return Operation("arith.constant", {"value": number}, [type_]).result


def literal_of(value: Any) -> Any:
    """The number behind a value that is a constant, and None for any other value."""
    owner = value.owner
    constant = isinstance(owner, Operation) and owner.name == "arith.constant"
    return _plain(owner.attributes["value"]) if constant else None


def cast(name: str, value: Any, type_: Type) -> Any:
    for side in (value.type, type_):
        refuse_unsigned(side, "convert to or from")
    return Operation(f"arith.{name}", {"input": value}, [type_]).result


def coerce(given: Any, type_: Type, what: str) -> Any:
    """`given` as a value of `type_`. Only numbers and indices are converted unasked."""
    value = as_value(given)
    if is_number(value):
        return constant_of(value, type_)
    if not isinstance(value, Value):
        raise wrong_type(f"{what} must be a number or a run-time value, not {given!r}")
    if value.type == type_:
        return value
    if {type(value.type), type(type_)} == {IndexType, IntegerType}:
        made = cast("index_cast", value, type_)
        return as_in_python(made) if value.type == I1 else made
    raise misuse(
        f"{what} must be {type_}, but is {value.type}",
        help="convert it with arith.extsi, trunci, sitofp, fptosi, extf or truncf",
    )


def _common(lhs: Any, rhs: Any) -> tuple[Any, Any]:
    type_ = (lhs if isinstance(lhs, Value) else rhs).type
    refuse_unsigned(type_, "compute with")
    return coerce(lhs, type_, "the left operand"), coerce(rhs, type_, "the right operand")


def comparison(name: str, predicate: str, lhs: Any, rhs: Any) -> Any:
    lhs, rhs = _common(as_value(lhs), as_value(rhs))
    truth = VectorType(lhs.type.shape, I1) if isinstance(lhs.type, VectorType) else I1
    return Operation(name, {"predicate": predicate, "lhs": lhs, "rhs": rhs}, [truth]).result


def binary(name: str, lhs: Any, rhs: Any) -> Any:
    lhs, rhs = _common(as_value(lhs), as_value(rhs))
    return standard_op(name, (lhs, rhs), lhs.type)


def _not_python(message: str, advice: str) -> Exception:
    return misuse(message, help=advice, kind="not-python")


def _python_operands(lhs: Any, rhs: Any, name: str) -> tuple[Any, Any]:
    """The two sides of an operator, in one type."""
    given = as_value(lhs), as_value(rhs)
    sides = _common(*given)
    type_ = sides[0].type
    if type_ == I1 and name not in ("andi", "ori", "xori", "muli", "eq", "ne"):
        raise _not_python(
            "this computes with a truth value, which has one bit on the device",
            "widen it first with arith.extui, or choose with arith.select",
        )
    least, most = limits(type_)
    for before, after in zip(given, sides, strict=True):
        if isinstance(before, Value) and vars(before).get("is_quotient"):
            as_in_python(before)  # Stored as it is, NumPy would truncate it too.
        if not isinstance(type_, IntegerType) or (name in _MODULAR and type_ != I1):
            continue
        if is_number(before) and not least <= before <= most:
            raise _not_python(
                f"{before} is outside the type {type_}, and would count as {literal_of(after)}",
                "widen the other side first, with arith.extsi or arith.extui",
            )
        if isinstance(before, Value) and before.type == INDEX and may_exceed(before, least, most):
            as_in_python(after)
    return sides


def _may_differ(name: str, lhs: Any, rhs: Any) -> bool:
    if name in ("shli", "shrsi"):
        width = element_type(lhs.type).width if element_type(lhs.type) != INDEX else 64  # type: ignore[attr-defined]
        if isinstance(amount := literal_of(rhs), int) and not 0 <= amount < width:
            message = f"the device leaves a shift of {lhs.type} by {amount} undefined"
            raise _not_python(message, f"shift by 0 to {width - 1}, or widen the value first")
        return may_exceed(rhs, 0, width - 1)
    return name in ("remsi", "remf") and may_be_negative(lhs, rhs)


def _operator(integer: str, real: str | None, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Value, other: Any) -> Any:
        name = real if isinstance(element_type(self.type), FloatType) else integer
        if name is None:
            raise wrong_type(f"this operator needs integers, but the value is {self.type}")
        lhs, rhs = (other, self) if reflected else (self, other)
        lhs, rhs = _python_operands(lhs, rhs, name)
        made = standard_op(f"arith.{name}", (lhs, rhs), lhs.type)
        if isinstance(lhs.type, VectorType):
            return made
        if name == "divsi":
            made.is_quotient = True
        return as_in_python(made) if _may_differ(name, lhs, rhs) else made

    return apply


def _operators(integer: str, real: str | None = None) -> tuple[Any, Any]:
    return _operator(integer, real), _operator(integer, real, reflected=True)


def _comparer(relation: str) -> Any:
    def compare(self: Value, other: Any) -> Any:
        if not (is_number(other) or isinstance(other, Value)):
            return NotImplemented
        type_, sides = element_type(self.type), _python_operands(self, other, relation)
        if isinstance(type_, FloatType):
            made, may_differ = comparison("arith.cmpf", f"o{relation}", *sides), relation == "ne"
        else:
            sign = "" if relation in ("eq", "ne") else "su"[type_ == INDEX]
            made = comparison("arith.cmpi", sign + relation, *sides)
            may_differ = sign == "u" and may_be_negative(*sides)
        return as_in_python(made) if may_differ and type_ == self.type else made

    return compare


class ScalarValue(Value):
    """A number, or a vector of numbers, that the device computes."""

    def __new__(cls, given: Any, *, dtype: Type | None = None, **ignored: object) -> Any:
        given = as_value(given)
        return constant_of(given, dtype or infer_mlir_type(given)) if is_number(given) else given

    __add__, __radd__ = _operators("addi", "addf")
    __sub__, __rsub__ = _operators("subi", "subf")
    __mul__, __rmul__ = _operators("muli", "mulf")
    __truediv__, __rtruediv__ = _operators("divsi", "divf")
    __floordiv__, __rfloordiv__ = _operators("floordivsi")
    __mod__, __rmod__ = _operators("remsi", "remf")
    __and__, __rand__ = _operators("andi")
    __or__, __ror__ = _operators("ori")
    __xor__, __rxor__ = _operators("xori")
    __lshift__, __rlshift__ = _operators("shli")
    __rshift__, __rrshift__ = _operators("shrsi")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_comparer, "eq ne lt le gt ge".split())  # noqa: SIM905
    __hash__ = Value.__hash__

    def __neg__(self) -> Any:
        real = isinstance(element_type(self.type), FloatType)
        return standard_op("arith.negf", [self], self.type) if real else 0 - self

    def __invert__(self) -> Any:
        return self ^ (1 if self.type == I1 else -1)

    @property
    def dtype(self) -> Type:
        return element_type(self.type)

    def is_constant(self) -> bool:
        return literal_of(self) is not None

    @property
    def literal_value(self) -> Any:
        if (number := literal_of(self)) is None:
            raise wrong_type(
                "Python needs a number here, but this value is known only on the device",
                help="loop with range_(...) instead of range(...), and index buffers, not lists",
            )
        return number

    def __int__(self) -> int:
        return int(self.literal_value)

    __index__ = __int__

    def __float__(self) -> float:
        return float(self.literal_value)

    def __bool__(self) -> NoReturn:
        raise wrong_type(
            "Python cannot branch on this value, because it is known only on the device",
            help="write `with if_(condition):` (from aie.iron.controlflow) instead of `if`, "
            "and & or | instead of `and` or `or`",
        )


def dense_array(type_: str, numbers: Sequence[int]) -> Attribute:
    return Attribute(f"array<{type_}{': ' * bool(numbers)}{', '.join(map(str, numbers))}>")


class MemRefValue(Value):
    """An array in a tile's or the host's memory. Indexing loads, stores, or takes a view."""

    type: MemRefType
    picked: frozenset[int] = frozenset()
    """The dimensions that NumPy would have dropped from this view, which have a size of 1."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.type.shape)

    @property
    def dtype(self) -> Type:
        return self.type.element_type

    @property
    def rank(self) -> int:
        return self.type.rank

    def _refuse_picked(self, axes: Sequence[int], doing: str) -> None:
        if self.picked.intersection(axes):
            raise _not_python(
                f"{doing} a view of shape {self.shape}: unlike in NumPy, one index leaves its "
                "dimension in place",
                "give all indices at once, as in x[i, j], and take sizes from x.shape",
            )

    def __len__(self) -> int:
        self._refuse_picked([0], "this takes the length of")
        return self.shape[0]

    def _position(self, given: Any, axis: int) -> Any:
        extent = self.shape[axis]
        if not isinstance(given, int | np.integer) or extent == DYNAMIC:
            return given
        if not -extent <= given < extent:
            raise misuse(f"the index {given} is outside {self.type}")
        return int(given) % extent

    def indices(self, key: Any) -> list[Any]:
        """An index value for each dimension."""
        parts = key if isinstance(key, tuple | list) else (key,)
        if len(parts) != self.rank:
            raise misuse(f"an element of {self.type} needs {self.rank} indices, not {len(parts)}")
        return [coerce(self._position(p, axis), INDEX, "an index") for axis, p in enumerate(parts)]

    def _is_element(self, key: Any) -> bool:
        parts = key if isinstance(key, tuple | list) else (key,)
        return len(parts) >= self.rank and not any(p is ... or type(p) is slice for p in parts)

    def __getitem__(self, key: Any) -> Any:
        if self._is_element(key):
            at = self.indices(key)
            return _from_the_start(standard_op("memref.load", [self, *at], self.dtype), at)
        return self._view(key if isinstance(key, tuple) else (key,))

    def __setitem__(self, key: Any, source: Any) -> None:
        if self._is_element(key):
            value = coerce(source, self.dtype, "the stored value")
            at = self.indices(key)
            _from_the_start(standard_op("memref.store", [value, self, *at]), at)
        elif isinstance(as_value(source), MemRefValue):
            _copy(as_value(source), self[key])
        else:
            raise wrong_type("a slice can only be copied from another array", "fill it in a loop")

    def __iter__(self) -> Any:
        return (self[position] for position in range(len(self)))

    def _span(self, part: Any, axis: int) -> tuple[Any, int, int]:
        """The start, size and step of one part of a subscript."""
        if not isinstance(part, slice):
            return self._position(part, axis), 1, 1
        if isinstance(part.start, Value) and isinstance(part.stop, Value):
            terms = part.stop.owner.operands if part.stop.owner.name == "arith.addi" else ()
            if terms and terms[0] is part.start and part.step is None:
                return part.start, int(terms[1]), 1
        chosen = range(*part.indices(self.shape[axis]))
        return chosen.start, len(chosen), chosen.step

    def _view(self, key: tuple[Any, ...]) -> Any:
        """Dimensions picked by one index stay, with a size of 1."""
        split = next((i for i, part in enumerate(key) if part is ...), len(key))
        before, after = key[:split], key[split + 1 :]
        parts = (*before, *[slice(None)] * (self.rank - len(before) - len(after)), *after)
        if all(isinstance(part, slice) and part == slice(None) for part in parts):
            return self
        if len(before) + len(after) < self.rank:
            named = [*range(len(before)), *range(self.rank - len(after), self.rank)]
            self._refuse_picked(named, "this subscripts")
        spans = [self._span(part, axis) for axis, part in enumerate(parts)]
        view = subview(self, *zip(*spans, strict=True))
        view.picked = self.picked | {n for n, part in enumerate(parts) if type(part) is not slice}
        return _from_the_start(view, view.owner.attributes["operands"][1:])


def _from_the_start(made: Any, indices: Sequence[Any]) -> Any:
    return as_in_python(made) if may_be_negative(*indices) else made


def _whole(view: Any) -> Any:
    while getattr(view.owner, "name", "") == "memref.subview":
        view = view.owner.attributes["operands"][0]
    return view


def _copy(source: Any, target: Any) -> None:
    if source.shape != target.shape:
        raise _not_python(
            f"a slice of shape {target.shape} cannot be copied from one of shape {source.shape}",
            "the shapes must be equal, with a 1 for each single index; or copy in a loop",
        )
    made = Operation("memref.copy", {"source": source, "destination": target})
    if _whole(source) is _whole(target) and DYNAMIC not in source.shape and all(source.shape):
        as_in_python(made)


def subview(
    source: Any, offsets: Sequence[Any], sizes: Sequence[int], strides: Sequence[int]
) -> Any:
    source = as_value(source)
    pitches, start = source.type.get_strides_and_offset()
    dynamic = [coerce(n, INDEX, "an offset") for n in offsets if isinstance(n, Value)]
    fixed = [DYNAMIC if isinstance(n, Value) else int(n) for n in offsets]
    start = DYNAMIC if dynamic or start == DYNAMIC else start + int(np.dot(fixed, pitches))
    layout = [pitch * step for pitch, step in zip(pitches, strides, strict=True)], start
    return standard_op(
        "memref.subview",
        [source, *dynamic],
        MemRefType(sizes, source.dtype, layout),
        static_offsets=dense_array("i64", fixed),
        static_sizes=dense_array("i64", sizes),
        static_strides=dense_array("i64", strides),
        operandSegmentSizes=dense_array("i32", [1, len(dynamic), 0, 0]),
    )


_NUMERIC = (IntegerType, IndexType, BF16Type, F16Type, F32Type, F64Type, VectorType)
Value.kinds.update(dict.fromkeys(_NUMERIC, ScalarValue) | {MemRefType: MemRefValue})
