"""Integer arithmetic when compiling: evaluating ops, and building only what does not fold."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerType, i1, i32
from xdsl.ir import Attribute, Operation, SSAValue

from tilewright.diagnostics import DesignError
from tilewright.ir import location_of
from tilewright.ir.builder import Builder
from tilewright.ir.dialects import aie, std
from tilewright.ir.fields import Scalar, folded
from tilewright.ir.meaning import DIFFERENCES, stands_for_python
from tilewright.ir.wiring import create


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_SIGNED: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _quotient,
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.remsi": lambda a, b: a - b * _quotient(a, b),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": lambda a, b: a << b % 64,
    "arith.shrsi": lambda a, b: a >> b % 64,
}
_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "arith.divui": operator.floordiv,
    "arith.ceildivui": lambda a, b: -(-a // b),
    "arith.remui": operator.mod,
    "arith.minui": min,
    "arith.maxui": max,
    "arith.shrui": lambda a, b: a >> b % 64,
}
_SIGNED_CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")
_UNSIGNED_CASTS = ("arith.index_castui", "arith.extui")


def _width(type_: Attribute) -> int:
    return type_.bitwidth if isinstance(type_, IntegerType) else 64


def wrapped(value: int, type_: Attribute) -> int:
    """`value` as the signed number that its low bits make."""
    half = 1 << _width(type_) - 1
    return (value + half) % (2 * half) - half


def _compare(predicate: str, a: int, b: int, modulus: int) -> bool:
    if predicate[0] == "u":
        a, b = a % modulus, b % modulus
    return bool(getattr(operator, predicate[-2:])(a, b))


def _differs_from_python(op: Operation, inputs: Sequence[int]) -> bool:
    a, b = inputs[0], inputs[-1]
    match op.name:
        case "arith.remsi" | "arith.divsi":
            return b != 0 and a % b != 0 and (op.name == "arith.divsi" or (a < 0) != (b < 0))
        case "arith.cmpi":
            return (a < 0) != (b < 0)
        case "arith.index_cast":
            return a != 0 if op.operands[0].type == i1 else wrapped(a, op.results[0].type) != a
        case "arith.shli" | "arith.shrsi":
            return not 0 <= b < _width(op.results[0].type)
    return False


def _refuse_in_sequence(op: Operation) -> None:
    """A core refuses such an op if it ever comes to it. A sequence runs here and now."""
    holder = op.parent_op()
    while holder is not None and not isinstance(holder, aie.RuntimeSequenceOp):
        holder = holder.parent_op()
    if holder is not None:
        doing, advice = DIFFERENCES[op.name]
        raise DesignError(f"the sequence {doing}", location_of(op), help=advice, kind="not-python")


def _function_of(op: Operation) -> Callable[..., int] | None:
    name = op.arith_name if isinstance(op, std.IndexBinaryOp) else op.name
    modulus = 1 << _width(op.operands[0].type)
    if name in _SIGNED:
        return _SIGNED[name]
    if name in _UNSIGNED:
        return lambda a, b: _UNSIGNED[name](a % modulus, b % modulus)
    if name in _SIGNED_CASTS or name in _UNSIGNED_CASTS:
        return int if name in _SIGNED_CASTS else lambda a: a % modulus
    if name == "arith.cmpi":
        predicate: Any = op.properties["predicate"]
        return partial(_compare, std.INTEGER_PREDICATES[predicate.value.data], modulus=modulus)
    if name == "arith.select":
        return lambda condition, yes, no: yes if condition else no
    return None


def evaluator(op: Operation) -> Callable[[Sequence[int]], int | None] | None:
    """`evaluate` for one op, to be called many times. None if it is no scalar integer op."""
    if len(op.results) != 1 or not isinstance(op.results[0].type, IntegerType | IndexType):
        return None
    if not op.operands or (function := _function_of(op)) is None:
        return None
    is_python, half = stands_for_python(op), 1 << _width(op.results[0].type) - 1

    def compute(inputs: Sequence[int]) -> int | None:
        if is_python and _differs_from_python(op, inputs):
            _refuse_in_sequence(op)
            return None
        try:
            return (function(*inputs) + half) % (2 * half) - half
        except ZeroDivisionError:
            return None

    return compute


def evaluate(op: Operation, inputs: Sequence[int]) -> int | None:
    """The result of a scalar integer op, or None if it is not one or has no defined result."""
    compute = evaluator(op)
    return compute(inputs) if compute else None


class Arithmetic:
    """Computes with i32 scalars: at once if they are numbers, and else by inserting ops."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def value(self, scalar: Scalar) -> SSAValue:
        """`scalar` as an i32 value."""
        if isinstance(scalar, int):
            return self.builder.constant(scalar, i32)
        if scalar.type is i32 or scalar.type == i32:
            return scalar
        if isinstance(scalar.type, IndexType):
            return self.builder(std.IndexCastOp(scalar, i32)).result
        cast = std.TruncIOp if _width(scalar.type) > 32 else std.ExtUIOp
        return self.builder(cast(scalar, i32)).result

    def _binary(self, kind: Any, a: Scalar, b: Scalar, neutral: int | None) -> Scalar:
        a, b = folded(a), folded(b)
        if isinstance(a, int) and isinstance(b, int):
            return (_SIGNED.get(kind.name) or _UNSIGNED[kind.name])(a, b)
        if b == neutral:
            return self.value(a)
        made: Operation = create(kind, (self.value(a), self.value(b)), (i32,))
        return self.builder(made).results[0]

    def _commuting(self, kind: Any, a: Scalar, b: Scalar, neutral: int) -> Scalar:
        if isinstance(a, int):
            a, b = b, a
        return self._binary(kind, a, b, neutral)

    def add(self, a: Scalar, b: Scalar) -> Scalar:
        return self._commuting(arith.AddiOp, a, b, 0)

    def subtract(self, a: Scalar, b: Scalar) -> Scalar:
        return self._binary(arith.SubiOp, a, b, 0)

    def multiply(self, a: Scalar, b: Scalar) -> Scalar:
        if 0 in (a, b):
            return 0
        return self._commuting(arith.MuliOp, a, b, 1)

    def divide(self, a: Scalar, b: Scalar) -> Scalar:
        return self._binary(arith.DivUIOp, a, b, 1)

    def maximum(self, a: Scalar, b: Scalar) -> Scalar:
        return self._binary(arith.MaxSIOp, a, b, None)

    def shift_left(self, a: Scalar, bits: int) -> Scalar:
        return self._binary(arith.ShLIOp, a, bits, 0)

    def bit_and(self, a: Scalar, b: Scalar) -> Scalar:
        return self._binary(arith.AndIOp, a, b, None)

    def bit_or(self, a: Scalar, b: Scalar) -> Scalar:
        return self._commuting(arith.OrIOp, a, b, 0)

    def choose(self, a: Scalar, predicate: str, b: Scalar, yes: Scalar, no: Scalar) -> Scalar:
        """`yes` if `a` and `b` compare as `predicate` says, and else `no`."""
        a, b = folded(a), folded(b)
        if isinstance(a, int) and isinstance(b, int):
            return yes if _compare(predicate, a, b, 1 << 32) else no
        if yes == no:
            return yes
        holds = self.builder(std.CmpiOp(predicate, self.value(a), self.value(b), i1))
        return self.builder(std.SelectOp(holds, self.value(yes), self.value(no), i32)).result
