"""Floating-point scalars. The scalar unit has no such arithmetic, so most is a call of the runtime.

As on the host back end, a result in bfloat16 is computed in float32 and narrowed as the core's
rounding register says.
"""

from __future__ import annotations

from tilewright.backends.native.code import WORD_BITS, Operand
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse
from tilewright.backends.native.legalize.state import Lowering
from tilewright.llvmir.types import (
    FLOAT,
    Type,
)

_MODES = {"float": "sf", "double": "df"}
_INFINITY = {"bfloat": 0x7F80, "float": 0xFF << 23, "double": 0x7FF << 52}
_SMALLEST_NORMAL = {"bfloat": 1 << 7, "float": 1 << 23, "double": 1 << 52}


def working_type(type_: Type) -> Type:
    return FLOAT if type_.kind == "bfloat" else type_


def resize(s: Lowering, x: Words, have: Type, want: Type) -> Words:
    if have.kind == "bfloat" != want.kind:
        x, have = [s.b.left(x[0], 16)], FLOAT
    if have.kind != want.kind == "bfloat":
        return s.runtime(
            "__narrow_bf16", resize(s, x, have, FLOAT), [s.control(s.core.registers.rounding)]
        )
    if have == want:
        return x
    return s.runtime("__extendsfdf2" if have == FLOAT else "__truncdfsf2", x, words=want.words)


def _compute(s: Lowering, name: str, type_: Type, args: tuple[Words, ...]) -> Words:
    working = working_type(type_)
    result = s.runtime(name, *(resize(s, x, type_, working) for x in args), words=working.words)
    return resize(s, result, working, type_)


def arithmetic(s: Lowering, name: str, type_: Type, x: Words, y: Words) -> Words:
    """`name` is add, sub, mul, div or rem."""
    if name == "rem":
        return library(s, "fmod", type_, x, y)
    return _compute(s, f"__{name}{_MODES[working_type(type_).kind]}3", type_, (x, y))


def library(s: Lowering, name: str, type_: Type, *args: Words) -> Words:
    """A function of <math.h>, by the name of its version for doubles."""
    return _compute(s, name if type_.kind == "double" else f"{name}f", type_, args)


def exponent(s: Lowering, type_: Type, x: Words) -> Words:
    """As `frexp` gives it."""
    working = working_type(type_)
    return s.runtime(
        "__exponentf" if working == FLOAT else "__exponent", resize(s, x, type_, working)
    )


def _integer_mode(type_: Type) -> str:
    if type_.words > 2:
        refuse(f"a conversion between floating point and integers of {type_.bits} bits")
    return "di" if type_.words == 2 else "si"


def from_integer(s: Lowering, x: Words, have: Type, want: Type, sign: bool) -> Words:
    working = working_type(want)
    name = f"__float{'' if sign else 'un'}{_integer_mode(have)}{_MODES[working.kind]}"
    result = s.runtime(name, integers.extend(s.b, x, have.bits, sign), words=working.words)
    return resize(s, result, working, want)


def to_integer(s: Lowering, x: Words, have: Type, want: Type, sign: bool) -> Words:
    """Saturates to whole words, and gives 0 for a NaN."""
    working = working_type(have)
    name = f"__fix{'' if sign else 'uns'}{_MODES[working.kind]}{_integer_mode(want)}"
    return s.runtime(name, resize(s, x, have, working), words=want.words)


def _sign_mask(type_: Type) -> Words:
    return integers.constant(1 << type_.bits - 1, WORD_BITS * type_.words)


def negate(s: Lowering, type_: Type, x: Words) -> Words:
    return integers.bitwise(s.b, "xor", x, _sign_mask(type_))


def magnitude(s: Lowering, type_: Type, x: Words) -> Words:
    mask = integers.constant((1 << type_.bits - 1) - 1, WORD_BITS * type_.words)
    return integers.bitwise(s.b, "and", x, mask)


def copy_sign(s: Lowering, type_: Type, x: Words, y: Words) -> Words:
    sign = integers.bitwise(s.b, "and", y, _sign_mask(type_))
    return integers.bitwise(s.b, "or", magnitude(s, type_, x), sign)


def _magnitude_is(s: Lowering, type_: Type, x: Words, test: str, limit: int) -> Operand:
    bits = WORD_BITS * type_.words
    size = magnitude(s, type_, x)
    return integers.compare(s.b, test, size, integers.constant(limit, bits), bits)


def is_nan(s: Lowering, type_: Type, x: Words) -> Operand:
    return _magnitude_is(s, type_, x, "ugt", _INFINITY[type_.kind])


def _rank(s: Lowering, type_: Type, x: Words) -> Words:
    """A signed integer that orders as the number does, with both zeros equal."""
    sign = [s.b.right(integers.extend(s.b, x, type_.bits, True)[-1], WORD_BITS - 1, True)] * len(x)
    return integers.subtract(s.b, integers.bitwise(s.b, "xor", magnitude(s, type_, x), sign), sign)


def compare(s: Lowering, test: str, type_: Type, x: Words, y: Words) -> Operand:
    """`test` is a predicate of `fcmp`."""
    if test in ("true", "false"):
        return int(test == "true")
    unordered = s.b.either(is_nan(s, type_, x), is_nan(s, type_, y))
    ordered = s.b.unary("eqz", unordered)
    if test in ("ord", "uno"):
        return ordered if test == "ord" else unordered
    relation = test[1:] if test[1:] in ("eq", "ne") else f"s{test[1:]}"
    ranks = _rank(s, type_, x), _rank(s, type_, y)
    holds = integers.compare(s.b, relation, *ranks, WORD_BITS * type_.words)
    return s.b.both(holds, ordered) if test[0] == "o" else s.b.either(holds, unordered)


def extreme(s: Lowering, name: str, type_: Type, x: Words, y: Words) -> Words:
    """`minnum` and `maxnum` pass over a NaN, and `minimum` and `maximum` return it."""
    b, larger = s.b, name.startswith("max")
    zeros = integers.bitwise(b, "and" if larger else "or", x, y)
    best = integers.select(b, compare(s, "ogt" if larger else "olt", type_, x, y), x, y)
    best = integers.select(b, compare(s, "oeq", type_, x, y), zeros, best)
    return integers.select(b, is_nan(s, type_, y if name.endswith("num") else x), x, best)


def is_class(s: Lowering, type_: Type, x: Words, mask: int) -> Operand:
    """The bits of `mask`: two kinds of NaN, then the classes from minus to plus infinity."""
    b, infinity, normal = s.b, _INFINITY[type_.kind], _SMALLEST_NORMAL[type_.kind]
    negative = integers.is_negative(b, x, type_.bits)
    bit: Operand = b.select(negative, 5, 6)
    for limit, low, high in ((1, 4, 7), (normal, 3, 8), (infinity, 2, 9)):
        bit = b.select(_magnitude_is(s, type_, x, "uge", limit), b.select(negative, low, high), bit)
    is_quiet = _magnitude_is(s, type_, x, "uge", infinity + normal // 2)
    return b.both(b.right(mask, b.select(is_nan(s, type_, x), is_quiet, bit)), 1)
