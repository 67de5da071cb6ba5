"""Plain arithmetic on lanes, from the few operations that the vector units have.

Unless the unit knows the modes of rounding and saturation, nothing here depends on them: no value
that is converted overflows.
"""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.backends.native.code import Operand, signed
from tilewright.backends.native.legalize.vectors.builtins import multiply as multiply_by
from tilewright.backends.native.legalize.vectors.shuffles import shuffle
from tilewright.backends.native.legalize.vectors.unit import Unit
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BITS,
    WRAP,
    ZEROS,
    Piece,
    Pieces,
    Repeated,
    chunks,
    padded,
    piece_count,
)
from tilewright.isa.builtins import I16, Kind, Product, builtins_of
from tilewright.llvmir import Type

# Bits of the multiplier's configuration word.
_Y_SIGNED, _X_SIGNED, _SHIFT_FIRST = 1 << 8, 1 << 9, 1 << 10
_SUM_PIECES = 4
#: Two factors of 16-bit lanes, and the configuration of their product.
Step = tuple[Pieces, Pieces, int]
# Each relation as `lt` or `ge`, and whether its operands change places.
_ORDERS = {"lt": ("lt", False), "ge": ("ge", False), "gt": ("lt", True), "le": ("ge", True)}
_INFINITIES = {"float": 0x7F800000, "bfloat": 0x7F80}


def constant(bits: int, number: Operand, like: Pieces) -> list[Piece]:
    return [Repeated.of(bits, number)] * len(like)


def _lanes(x: Pieces, bits: int) -> int:
    return len(x) * PIECE_BITS // bits


def narrowed(unit: Unit, x: Pieces, bits: int, want: int, by: Operand, sign: bool) -> list[Piece]:
    """Shifted right and cut to `want` bits, under the modes that the unit knows."""
    key = f"shift_round.{want}.{bits}.{_SUM_PIECES * PIECE_BITS // bits}.{'s' if sign else 'u'}"
    parts = (unit.vector(key, part, by, reads_modes=True) for part in chunks(x, _SUM_PIECES))
    return [piece for part in parts for piece in part][: -(-len(x) * want // bits)]


def halves(unit: Unit, x: Pieces, bits: int, which: int = 0) -> list[Piece]:
    """The low or the high half of each lane."""
    if len(set(x)) == 1 and isinstance(first := x[0], Repeated) and first.bits >= bits == 32:
        if first.bits == bits:
            return [Repeated.of(16, unit.b.right(first.words[0], 16 * which))] * -(-len(x) // 2)
    if unit.narrowing == WRAP and bits >= 32 and unit.is_sum(x):
        return narrowed(unit, x, bits, bits // 2, which * bits // 2, True)
    return shuffle(unit, x, range(which, 2 * _lanes(x, bits), 2), bits // 16)


def truncate(unit: Unit, x: Pieces, bits: int, want: int) -> list[Piece]:
    return list(x) if bits == want else truncate(unit, halves(unit, x, bits), bits // 2, want)


def extend(unit: Unit, x: Pieces, bits: int, want: int, sign: bool) -> list[Piece]:
    if bits == want:
        return list(x)
    if bits == 8:
        key = f"unpack.8.16.32.{'s' if sign else 'u'}"
        return extend(unit, [p for piece in x for p in unit.vector(key, [piece])], 16, want, sign)
    upper, count = constant(32, 0, x), _lanes(x, bits)
    if sign:
        upper = unit.select(
            bits, unit.test(f"lt.{bits}.s", bits, x, upper), constant(32, -1, x), upper
        )
    room = len(x) + len(x) % 2
    lanes = [lane + side * _lanes([None] * room, bits) for lane in range(count) for side in (0, 1)]
    return extend(
        unit, shuffle(unit, [*padded(x, room), *upper], lanes, bits // 8), 2 * bits, want, sign
    )


def _elementwise(unit: Unit, sum_bits: int) -> Product:
    products = builtins_of(unit.core.name).products
    return next(
        each
        for each in products
        if (each.shape.kind, each.x.element, each.sum.bits) == (Kind.ELEMENTWISE, I16, sum_bits)
    )


def signs(x: bool, y: bool) -> int:
    return _X_SIGNED * x | _Y_SIGNED * y


def sum_of_products(unit: Unit, upper: Sequence[Step], lower: Sequence[Step]) -> list[Piece]:
    """In 32 bits. The `upper` products count 2^16 times."""
    (first_x, first_y, signed_as), *others = lower
    steps = [*upper, (first_x, first_y, signed_as | _SHIFT_FIRST * bool(upper)), *others]
    product, found = _elementwise(unit, 32), list[Piece]()
    width = piece_count(16 * product.shape.channels)
    zeros = [ZEROS] * (width * (product.shape.terms - 1))
    for index in range(len(chunks(steps[0][0], width))):
        sums: list[list[Piece]] = []
        for x, y, config in steps:
            a, b = ([*chunks(each, width)[index], *zeros] for each in (x, y))
            sums = [multiply_by(product, unit, a, b, config, *sums)]
        found += sums[0]
    return found[: 2 * len(first_x)]


def multiply(unit: Unit, x: Pieces, y: Pieces, bits: int) -> list[Piece]:
    if bits == 8:
        a, b = (extend(unit, each, 8, 16, False) for each in (x, y))
        return halves(unit, multiply(unit, a, b, 16), 16)
    if bits == 16:
        return halves(unit, sum_of_products(unit, [], [(x, y, 0)]), 32)
    (a, upper_a), (b, upper_b) = ([halves(unit, each, 32, n) for n in (0, 1)] for each in (x, y))
    return sum_of_products(unit, [(upper_a, b, 0), (a, upper_b, 0)], [(a, b, 0)])[: len(x)]


def shift(unit: Unit, opcode: str, x: Pieces, by: Operand, bits: int) -> list[Piece]:
    """By one amount for all lanes: an upshift to twice the width, of which one half is kept."""
    b = unit.b
    if bits == 8:
        return halves(
            unit, shift(unit, opcode, extend(unit, x, 8, 16, opcode == "ashr"), by, 16), 16
        )
    if opcode == "lshr" and not (isinstance(by, int) and by > 1):
        kept = constant(bits, b.right(signed((1 << bits) - 1), by), x)
        return unit.each("and", shift(unit, "ashr", x, by, bits), kept)
    key = f"upshift.{bits}.{2 * bits}.{2 * PIECE_BITS // bits}.{'u' if opcode == 'lshr' else 's'}"
    amount = by if opcode == "shl" else b.sub(bits, by)
    wide = [piece for register in chunks(x) for piece in unit.vector(key, register, amount)]
    return halves(unit, wide, 2 * bits, int(opcode != "shl"))[: len(x)]


def xor(unit: Unit, x: Pieces, y: Pieces) -> list[Piece]:
    if set(y) == {Repeated.of(32, -1)}:
        return unit.each("not", x)
    return unit.each("sub.32", unit.each("or", x, y), unit.each("and", x, y))


def _inverted(unit: Unit, mask: Sequence[Operand]) -> list[Operand]:
    return [unit.b.xor(word, -1) for word in mask]


def compare(unit: Unit, relation: str, x: Pieces, y: Pieces, bits: int) -> list[Operand]:
    """`relation` is one of `icmp`'s."""
    if relation in ("eq", "ne"):
        difference = x if set(y) == {ZEROS} else unit.each(f"sub.{bits}", x, y)
        mask = unit.test(f"eqz.{bits}", bits, difference)
        return mask if relation == "eq" else _inverted(unit, mask)
    name, swaps = _ORDERS[relation[1:]]
    return unit.test(f"{name}.{bits}.{relation[0]}", bits, *((y, x) if swaps else (x, y)))


def compare_floats(unit: Unit, relation: str, x: Pieces, y: Pieces, lane: Type) -> list[Operand]:
    """`relation` is one of `fcmp`'s. A magnitude with its sign orders as its number does."""
    b, bits, keys, numbers = unit.b, lane.bits, [], []
    for each in (x, y):
        size = unit.each("and", each, constant(bits, (1 << bits - 1) - 1, each))
        zeros, infinity = constant(32, 0, each), constant(bits, _INFINITIES[lane.kind], each)
        is_negative = compare(unit, "slt", each, zeros, bits)
        keys.append(unit.select(bits, is_negative, unit.each(f"sub.{bits}", zeros, size), size))
        numbers.append(compare(unit, "sle", size, infinity, bits))
    ordered = [b.both(*words) for words in zip(*numbers, strict=True)]
    if relation in ("ord", "uno"):
        return ordered if relation == "ord" else _inverted(unit, ordered)
    test = relation[1:] if relation[1:] in ("eq", "ne") else f"s{relation[1:]}"
    pairs = zip(compare(unit, test, keys[0], keys[1], bits), ordered, strict=True)
    return [b.both(m, o) if relation[0] == "o" else b.either(m, b.xor(o, -1)) for m, o in pairs]
