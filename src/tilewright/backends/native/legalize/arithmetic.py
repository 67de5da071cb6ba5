"""What LLVM's binary operators and casts do to one scalar."""

from __future__ import annotations

from tilewright.backends.native.code import WORD_BITS, Value
from tilewright.backends.native.legalize import floats, integers
from tilewright.backends.native.legalize.integers import Words
from tilewright.backends.native.legalize.limits import refuse
from tilewright.backends.native.legalize.state import Lowering
from tilewright.backends.native.words import bits_of, signed_bits_of
from tilewright.llvmir.types import (
    Type,
)

_PROMISES = {"nuw": "unsigned", "nsw": "signed"}


def _signed_quotient_by_power(s: Lowering, x: Words, power: int) -> Words:
    bits = WORD_BITS * len(x)
    sign = [s.b.right(x[-1], WORD_BITS - 1, sign=True)] * len(x)
    bias = integers.bitwise(s.b, "and", sign, integers.constant((1 << power) - 1, bits))
    return integers.shift_right(s.b, integers.add(s.b, x, bias), power, bits, sign=True)


def _quotient_by_reciprocal(s: Lowering, x: Words, divisor: int, sign: bool) -> Words | None:
    """One multiplication, if the dividend is so short that the product fits a word."""
    bits = signed_bits_of(x[0]) if sign else bits_of(x[0])
    shift = bits + (divisor - 1).bit_length()
    factor = (1 << shift) // divisor + 1
    if len(x) > 1 or shift >= WORD_BITS or bits + factor.bit_length() > WORD_BITS:
        return None
    quotient = s.b.right(s.b.mul(x[0], factor), shift, sign)
    return [s.b.add(quotient, s.b.binary("lt", x[0], 0)) if sign else quotient]


def _divide(s: Lowering, opcode: str, bits: int, x: Words, y: Words) -> Words:
    b, sign = s.b, opcode[0] == "s"
    x, y = integers.extend(b, x, bits, sign), integers.extend(b, y, bits, sign)
    if (divisor := integers.as_number(y)) and divisor > 0:
        if sign and divisor.bit_count() == 1:
            quotient: Words | None = _signed_quotient_by_power(s, x, divisor.bit_length() - 1)
        else:
            quotient = _quotient_by_reciprocal(s, x, divisor, sign)
        if quotient and opcode.endswith("div"):
            return quotient
        if quotient:
            return integers.subtract(b, x, integers.multiply(b, quotient, y))
    if len(x) > 2:
        refuse(f"a division of integers of {bits} bits")
    name = f"{'' if sign else 'u'}{'div' if opcode.endswith('div') else 'mod'}"
    return s.runtime(f"__{name}{'s' if len(x) == 1 else 'd'}i3", x, y, words=len(x))


def binary(
    s: Lowering, opcode: str, type_: Type, x: Words, y: Words, flags: tuple[str, ...] = ()
) -> Words:
    b, bits = s.b, type_.bits
    if opcode[0] == "f":
        return floats.arithmetic(s, opcode[1:], type_, x, y)
    if opcode == "add" or ("disjoint" in flags and bits == WORD_BITS):
        result = integers.add(b, x, y)
        if isinstance(total := result[0], Value) and bits == WORD_BITS and total not in (*x, *y):
            total.exact = tuple(_PROMISES[flag] for flag in flags if flag in _PROMISES)
    elif opcode in ("and", "or", "xor"):
        result = integers.bitwise(b, opcode, x, y)
    elif opcode in ("sub", "mul"):
        result = (integers.subtract if opcode == "sub" else integers.multiply)(b, x, y)
    elif opcode in ("shl", "lshr", "ashr"):
        by = b.extend(y[0], min(bits, WORD_BITS), sign=False)
        if opcode == "shl":
            result = integers.shift_left(b, x, by)
        else:
            result = integers.shift_right(b, x, by, bits, sign=opcode == "ashr")
    else:
        result = _divide(s, opcode, bits, x, y)
    return integers.truncate(b, result, bits)


def cast(s: Lowering, opcode: str, have: Type, want: Type, x: Words) -> Words:
    if opcode in ("fptrunc", "fpext"):
        return floats.resize(s, x, have, want)
    if opcode.endswith("tofp"):
        return floats.from_integer(s, x, have, want, sign=opcode == "sitofp")
    if opcode.startswith("fpto"):
        x = floats.to_integer(s, x, have, want, sign=opcode == "fptosi")
    elif want.bits > have.bits:
        x = integers.extend(s.b, x, have.bits, opcode == "sext", want.words)
    return integers.truncate(s.b, x, want.bits)
