"""Integers of any width, as lists of words with the lowest first.

Above its width, the top word of an integer holds anything. Only one bit is always 0 or 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from tilewright.backends.native.code import WORD_BITS, Operand, Value, signed
from tilewright.backends.native.words import Builder, bits_of, signed_bits_of

Words = list[Operand]


def word_count(bits: int) -> int:
    return -(-bits // WORD_BITS)


def constant(number: int, bits: int) -> Words:
    number = number & 1 if bits == 1 else signed(number, bits)
    return [signed(number >> WORD_BITS * index) for index in range(word_count(bits))]


def as_number(words: Sequence[Operand]) -> int | None:
    """The value of a constant, as signed."""
    number = 0
    for word in reversed(words):
        if not isinstance(word, int):
            return None
        number = number << WORD_BITS | word % (1 << WORD_BITS)
    return signed(number, WORD_BITS * len(words))


def extend(b: Builder, x: Words, bits: int, sign: bool, count: int = 0) -> Words:
    """The same number with every bit defined, in at least `count` words."""
    top = b.extend(x[-1], (bits - 1) % WORD_BITS + 1, sign)
    if count <= len(x):
        return [*x[:-1], top]
    fill = b.right(top, WORD_BITS - 1, sign=True) if sign else 0
    return [*x[:-1], top, *[fill] * (count - len(x))]


def truncate(b: Builder, x: Words, bits: int) -> Words:
    return [b.both(x[0], 1)] if bits == 1 else x[: word_count(bits)]


def select(b: Builder, condition: Operand, x: Words, y: Words) -> Words:
    return [b.select(condition, one, other) for one, other in zip(x, y, strict=True)]


def bitwise(b: Builder, code: str, x: Words, y: Words) -> Words:
    return [b.binary(code, one, other) for one, other in zip(x, y, strict=True)]


def add(b: Builder, x: Words, y: Words) -> Words:
    total: Words = []
    carry: Operand = 0
    for one, other in zip(x[:-1], y, strict=False):
        partial = b.add(one, other)
        total.append(b.add(partial, carry))
        carry = b.either(b.binary("ltu", partial, other), b.binary("ltu", total[-1], carry))
    return [*total, b.add(b.add(x[-1], y[-1]), carry)]


def subtract(b: Builder, x: Words, y: Words) -> Words:
    rest: Words = []
    borrow: Operand = 0
    for one, other in zip(x[:-1], y, strict=False):
        partial = b.sub(one, other)
        rest.append(b.sub(partial, borrow))
        borrow = b.either(b.binary("ltu", one, other), b.binary("ltu", partial, borrow))
    return [*rest, b.sub(b.sub(x[-1], y[-1]), borrow)]


def negate(b: Builder, x: Words) -> Words:
    return subtract(b, [0] * len(x), x)


def _high_product(b: Builder, x: Operand, y: Operand) -> Operand:
    """The upper word of an unsigned product. The machine gives only the lower."""
    if bits_of(x) + bits_of(y) <= WORD_BITS:
        return 0
    (x0, x1), (y0, y1) = ((b.both(word, 0xFFFF), b.right(word, 16)) for word in (x, y))
    middle = b.add(b.mul(x1, y0), b.right(b.mul(x0, y0), 16))
    cross = b.add(b.mul(x0, y1), b.both(middle, 0xFFFF))
    return b.add(b.add(b.mul(x1, y1), b.right(middle, 16)), b.right(cross, 16))


def _signed_width(b: Builder, x: Words) -> int:
    sign = b.right(x[0], WORD_BITS - 1, sign=True) if bits_of(x[0]) == WORD_BITS else 0
    return signed_bits_of(x[0]) if all(word == sign for word in x[1:]) else WORD_BITS * len(x)


def multiply(b: Builder, x: Words, y: Words) -> Words:
    count = len(x)
    if count == 1 or _signed_width(b, x) + _signed_width(b, y) <= WORD_BITS:
        return extend(b, [b.mul(x[0], y[0])], WORD_BITS, True, count)
    total: Words = [0] * count
    for i in range(count):
        for j in range(count - i):
            high = [_high_product(b, x[i], y[j])] if i + j + 1 < count else []
            term = [b.mul(x[i], y[j]), *high, *[0] * count][: count - i - j]
            total[i + j :] = add(b, total[i + j :], term)
    return total


def shift_left(b: Builder, x: Words, by: Operand) -> Words:
    if len(x) == 1:
        return [b.left(x[0], by)]
    x, by = _move_words(b, x[::-1], by, 0)[::-1], b.both(by, WORD_BITS - 1)
    return [b.left(x[0], by)] + [
        b.either(b.left(word, by), _spill(b, lower, by, -1)) for lower, word in pairwise(x)
    ]


def shift_right(b: Builder, x: Words, by: Operand, bits: int, sign: bool) -> Words:
    x = extend(b, x, bits, sign)
    if len(x) == 1:
        return [b.right(x[0], by, sign)]
    fill = b.right(x[-1], WORD_BITS - 1, sign=True) if sign else 0
    x, by = _move_words(b, x, by, fill), b.both(by, WORD_BITS - 1)
    return [b.either(b.right(word, by), _spill(b, upper, by, 1)) for word, upper in pairwise(x)] + [
        b.right(x[-1], by, sign)
    ]


def _move_words(b: Builder, x: Words, by: Operand, fill: Operand) -> Words:
    """Drops a word from the front for each 32 in `by`."""
    for power in range((len(x) - 1).bit_length()):
        moved = [*x[1 << power :], *[fill] * (1 << power)]
        x = select(b, b.both(by, WORD_BITS << power), moved, x)
    return x


def _spill(b: Builder, word: Operand, by: Operand, direction: int) -> Operand:
    """The bits that a shift takes over from the neighbouring word. No step moves all 32."""
    if isinstance(by, int):
        return b.left(word, direction * (WORD_BITS - by)) if by else 0
    rest = b.xor(by, WORD_BITS - 1)
    return b.left(b.left(word, 1), rest) if direction > 0 else b.right(b.right(word, 1), rest)


def compare(b: Builder, test: str, x: Words, y: Words, bits: int) -> Operand:
    """`test` is a predicate of `icmp`."""
    sign = test[0] == "s"
    x, y = extend(b, x, bits, sign), extend(b, y, bits, sign)
    if test in ("eq", "ne"):
        if len(x) == 1:
            return b.binary(test, x[0], y[0])
        return b.unary(f"{test}z", reduce(b.either, bitwise(b, "xor", x, y)))
    if test in ("ugt", "sgt", "ule", "sle"):
        x, y = y, x
    code = "lt" if test[1:] in ("lt", "gt") else "ge"
    result: Operand = 0
    for index, (one, other) in enumerate(zip(x, y, strict=True)):
        here = b.binary(code if sign and index == len(x) - 1 else f"{code}u", one, other)
        result = b.select(b.binary("eq", one, other), result, here) if index else here
    return result


def is_negative(b: Builder, x: Words, bits: int) -> Operand:
    return b.binary("lt", extend(b, x, bits, True)[-1], 0)


def leading_zeros(b: Builder, x: Words, bits: int) -> Operand:
    count: Operand = 0
    for index, word in enumerate(extend(b, x, bits, False)):
        here = b.unary("clz", word)
        count = b.select(word, here, b.add(count, WORD_BITS)) if index else here
    return b.add(count, bits - WORD_BITS * len(x))


def set_bits(b: Builder, x: Words, bits: int) -> Operand:
    count: Operand = 0
    for word in extend(b, x, bits, False):
        word = b.sub(word, b.both(b.right(word, 1), 0x55555555))
        word = b.add(b.both(word, 0x33333333), b.both(b.right(word, 2), 0x33333333))
        word = b.both(b.add(word, b.right(word, 4)), 0x0F0F0F0F)
        count = b.add(count, b.right(b.mul(word, 0x01010101), 24))
    return count


class Packer:
    """Joins lanes into words and splits them again. A round trip costs nothing."""

    def __init__(self) -> None:
        self._wholes: dict[tuple[Operand, ...], Operand] = {}
        self._parts: dict[tuple[Operand, int], tuple[Operand, ...]] = {}

    def pack(self, b: Builder, lanes: Sequence[Words], bits: int) -> Words:
        if bits % WORD_BITS == 0 or len(lanes) == 1:
            return [word for lane in lanes for word in lane]
        if WORD_BITS % bits == 0:
            parts, step = [lane[0] for lane in lanes], WORD_BITS // bits
            return [self._join(b, parts[i : i + step], bits) for i in range(0, len(parts), step)]
        count = word_count(bits * len(lanes))
        total: Words = [0] * count
        for index, lane in enumerate(lanes):
            moved = shift_left(b, extend(b, lane, bits, False, count), bits * index)
            total = bitwise(b, "or", total, moved)
        return total

    def _join(self, b: Builder, parts: Words, bits: int) -> Operand:
        if (known := self._wholes.get((bits, *parts))) is not None:
            return known
        clean = [*(b.extend(part, bits, False) for part in parts[:-1]), parts[-1]]
        word = reduce(b.either, (b.left(part, bits * i) for i, part in enumerate(clean)))
        if isinstance(word, Value) and word not in clean:
            self._parts.setdefault((word, bits), tuple(parts))
        return word

    def unpack(self, b: Builder, x: Words, bits: int, count: int) -> list[Words]:
        if bits % WORD_BITS == 0 or count == 1:
            step = word_count(bits)
            return [truncate(b, x[i * step : (i + 1) * step], bits) for i in range(count)]
        if WORD_BITS % bits:
            whole = WORD_BITS * len(x)
            shifted = (shift_right(b, x, bits * i, whole, False) for i in range(count))
            return [truncate(b, lane, bits) for lane in shifted]
        return [[part] for word in x for part in self._split(b, word, bits)][:count]

    def _split(self, b: Builder, word: Operand, bits: int) -> Sequence[Operand]:
        if len(known := self._parts.get((word, bits), ())) == WORD_BITS // bits:
            return known
        parts = [truncate(b, [b.right(word, at)], bits)[0] for at in range(0, WORD_BITS, bits)]
        # Only a part that was computed here proves that the word is at hand.
        if isinstance(word, Value) and any(isinstance(p, Value) and p != word for p in parts):
            self._wholes[(bits, *parts)] = word
        return parts
