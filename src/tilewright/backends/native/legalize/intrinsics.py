"""LLVM's intrinsics that compute a value, scalar by scalar."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import reduce

from tilewright.backends.native.code import Operand
from tilewright.backends.native.legalize import arithmetic, floats, integers
from tilewright.backends.native.legalize.data import Datum
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse
from tilewright.backends.native.legalize.state import Lowering
from tilewright.llvmir.instructions import BINARY
from tilewright.llvmir.types import (
    FLOAT,
    Type,
    integer,
)

# Takes the intrinsic's name, the types of its result and of its first argument, and the arguments.
Rule = Callable[[Lowering, str, Type, Type, Sequence[Words]], Words]
_RULES: dict[str, Rule] = {}
_TYPE_SUFFIX = re.compile(r"(\.(v\d+)?(i|f|bf|p)\d+)+$")
_REDUCTIONS = {"fmax": "maxnum", "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum"}
_LIBRARY = (
    "sqrt sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow floor "
    "ceil trunc rint nearbyint round roundeven fma"
)


def _rule(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _widened(s: Lowering, word: Operand, type_: Type) -> Words:
    return integers.truncate(s.b, [word, *[0] * type_.words], type_.bits)


def _clamp(s: Lowering, x: Words, bits: int, want: int, sign: bool) -> Words:
    """A signed integer of `bits` bits, saturated to a narrower one."""
    low, high = (-(1 << want - 1), (1 << want - 1) - 1) if sign else (0, (1 << want) - 1)
    for test, number in (("slt", low), ("sgt", high)):
        limit = integers.constant(number, bits)
        x = integers.select(s.b, integers.compare(s.b, test, x, limit, bits), limit, x)
    return integers.truncate(s.b, x, want)


def _exactly(s: Lowering, name: str, type_: Type, args: Sequence[Words]) -> tuple[Words, int]:
    """The result of `sadd`, `umul` and their kin as a signed integer so wide that it fits."""
    sign, opcode = name[0] == "s", name[1:4]
    wide = integer(2 * type_.bits + (not sign) if opcode == "mul" else type_.bits + 2)
    x, y = (integers.extend(s.b, x, type_.bits, sign, wide.words) for x in args)
    return arithmetic.binary(s, opcode, wide, x, y), wide.bits


@_rule("smin smax umin umax")
def _extreme(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    x, y = (integers.extend(s.b, x, have.bits, name[0] == "s") for x in args)
    test = name[0] + ("lt" if name.endswith("min") else "gt")
    best = integers.select(s.b, integers.compare(s.b, test, x, y, have.bits), x, y)
    return integers.truncate(s.b, best, want.bits)


@_rule("abs")
def _absolute(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    x = integers.extend(s.b, args[0], have.bits, True)
    if len(x) == 1:
        return [s.b.unary("abs", x[0])]
    return integers.select(s.b, integers.is_negative(s.b, x, have.bits), integers.negate(s.b, x), x)


@_rule("scmp ucmp")
def _three_way(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    above, below = (
        integers.compare(s.b, name[0] + test, args[0], args[1], have.bits) for test in ("gt", "lt")
    )
    return integers.extend(s.b, [s.b.sub(above, below)], 2, True, want.words)


@_rule("sadd.sat uadd.sat ssub.sat usub.sat")
def _saturating(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    return _clamp(s, *_exactly(s, name, have, args), want.bits, name[0] == "s")


@_rule("ctlz cttz ctpop")
def _count(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    b, x = s.b, args[0]
    if name == "ctpop":
        return _widened(s, integers.set_bits(b, x, have.bits), want)
    if name == "ctlz":
        return _widened(s, integers.leading_zeros(b, x, have.bits), want)
    ones = [-1] * len(x)
    below = integers.bitwise(b, "and", integers.add(b, x, [*ones]), [b.xor(w, -1) for w in x])
    return _widened(s, b.sub(have.bits, integers.leading_zeros(b, below, have.bits)), want)


@_rule("bswap bitreverse")
def _reverse(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    bits = 8 if name == "bswap" else 1
    return s.packer.pack(s.b, s.packer.unpack(s.b, args[0], bits, have.bits // bits)[::-1], bits)


@_rule("fshl fshr")
def _funnel(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    b, bits, (high, low, amount) = s.b, have.bits, args
    if bits.bit_count() == 1:
        by = b.both(amount[0], bits - 1)
    else:
        by = arithmetic.binary(s, "urem", have, amount, integers.constant(bits, bits))[0]
    # The other side moves by the rest of the width, in two steps since that may be all of it.
    rest = b.sub(bits - 1, by)
    left, right = ((by,), (1, rest)) if name == "fshl" else ((1, rest), (by,))
    for step in left:
        high = integers.shift_left(b, high, step)
    for step in right:
        low = integers.shift_right(b, low, step, bits, sign=False)
    return integers.bitwise(b, "or", high, low)


@_rule("fabs")
def _magnitude(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    return floats.magnitude(s, have, args[0])


@_rule("copysign")
def _copy_sign(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    return floats.copy_sign(s, have, args[0], args[1])


@_rule("minnum maxnum minimum maximum minimumnum maximumnum")
def _float_extreme(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    return floats.extreme(s, name, have, args[0], args[1])


@_rule("is.fpclass")
def _class(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    return [floats.is_class(s, have, args[0], integers.as_number(args[1]) or 0)]


@_rule("fmuladd")
def _multiply_add(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    product = floats.arithmetic(s, "mul", have, args[0], args[1])
    return floats.arithmetic(s, "add", have, product, args[2])


@_rule(_LIBRARY)
def _library(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    return floats.library(s, "rint" if name in ("nearbyint", "roundeven") else name, have, *args)


@_rule("ldexp powi")
def _with_power(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    if name == "powi":
        power = floats.from_integer(s, args[1], integer(32), have, sign=True)
        return floats.library(s, "pow", have, args[0], power)
    working = floats.working_type(have)
    x = floats.resize(s, args[0], have, working)
    scaled = s.runtime("scalbnf" if working == FLOAT else "scalbn", x, args[1], words=len(x))
    return floats.resize(s, scaled, working, have)


@_rule("lrint llrint lround llround")
def _to_nearest(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    whole = floats.library(s, name.lstrip("l"), have, args[0])
    return floats.to_integer(s, whole, have, want, sign=True)


@_rule("fptosi.sat fptoui.sat")
def _to_integer(s: Lowering, name: str, want: Type, have: Type, args: Sequence[Words]) -> Words:
    sign = name == "fptosi.sat"
    if want.bits % 32 == 0:
        return floats.to_integer(s, args[0], have, want, sign)
    whole = floats.to_integer(s, args[0], have, want, sign=True)
    return _clamp(s, whole, 32 * want.words, want.bits, sign)


def _with_overflow(s: Lowering, name: str, args: Sequence[Datum]) -> list[Words]:
    type_, results, flags = args[0].type.element, [], []
    for pair in zip(args[0].lanes, args[1].lanes, strict=True):
        exact, bits = _exactly(s, name, type_, pair)
        results.append(integers.truncate(s.b, exact, type_.bits))
        back = integers.extend(s.b, results[-1], type_.bits, name[0] == "s", len(exact))
        flags.append([integers.compare(s.b, "ne", exact, back, bits)])
    return results + flags


def _split_float(s: Lowering, name: str, type_: Type, x: Words) -> tuple[Words, Words]:
    if name == "modf":
        return floats.library(s, "__fractional_part", type_, x), floats.library(
            s, "trunc", type_, x
        )
    power = floats.exponent(s, type_, x)
    return _with_power(s, "ldexp", type_, type_, (x, integers.negate(s.b, power))), power


def _reduce(s: Lowering, name: str, args: Sequence[Datum]) -> Words:
    type_, name = args[-1].type.element, _REDUCTIONS.get(name, name)

    def step(x: Words, y: Words) -> Words:
        if name in BINARY:
            return arithmetic.binary(s, name, type_, x, y)
        return _RULES[name](s, name, type_, type_, (x, y))

    return reduce(step, [lane for datum in args for lane in datum.lanes])


def plain_name(symbol: str) -> str:
    """`llvm.smax.v4i32` is `smax`."""
    return _TYPE_SUFFIX.sub("", symbol.removeprefix("llvm."))


def is_known(name: str) -> bool:
    """Whether it works on each lane alone, and we can."""
    return name in _RULES


def compute(s: Lowering, name: str, returns: Type, args: Sequence[Datum]) -> list[Words]:
    if name.endswith(".with.overflow"):
        return _with_overflow(s, name, args)
    if name in ("frexp", "modf"):
        pairs = [_split_float(s, name, args[0].type.element, x) for x in args[0].lanes]
        return [pair[side] for side in (0, 1) for pair in pairs]
    if name.startswith("vector.reduce."):
        return [_reduce(s, name.removeprefix("vector.reduce."), args)]
    if name not in _RULES:
        refuse(f"LLVM's intrinsic '{name}'")
    types = returns.element, args[0].type.element
    return [
        _RULES[name](s, name, *types, [datum.lanes[i % len(datum.lanes)] for datum in args])
        for i in range(returns.count)
    ]
