"""Words that are sums of short lanes times factors. The multiplier makes them from the short lanes,
which saves widening those, and leaves the busy slot of the vector adder free.
"""

from __future__ import annotations

from typing import NamedTuple

from tilewright import llvmir
from tilewright.backends.native.code import Operand, signed
from tilewright.backends.native.legalize.state import Lowering
from tilewright.backends.native.legalize.vectors import arithmetic
from tilewright.backends.native.legalize.vectors.values import Pieces, Repeated, is_wide

_MOST_DEPTH = 6


class _Short(NamedTuple):
    """Lanes of 16 bits."""

    pieces: Pieces
    is_signed: bool


#: A product of short lanes, by others or by a word.
_Term = tuple[_Short, _Short | Operand]


def uniform(s: Lowering, value: llvmir.Value) -> Operand | None:
    """What each lane holds, if that is known to be the same."""
    bits, (first, *others) = value.type.element.bits, s.pieces(value)
    is_uniform = isinstance(first, Repeated) and set(others) <= {first}
    if not is_uniform or not isinstance(first, Repeated):
        return None
    word = s.b.extend(first.words[0], bits, sign=False) if bits < 32 else first.words[0]
    return word if first in (Repeated.of(bits, word), Repeated.of(bits, first.words[0])) else None


def _short(s: Lowering, value: llvmir.Value) -> _Short | None:
    made = s.definitions.get(value)
    if not made or made.opcode not in ("sext", "zext") or not is_wide(made.operands[0].type):
        return None
    narrow, sign = made.operands[0], made.opcode == "sext"
    pieces = arithmetic.extend(s.unit, s.pieces(narrow), narrow.type.element.bits, 16, sign)
    return _Short(pieces[: -(-narrow.type.count // 16)], sign)


def _terms(s: Lowering, made: llvmir.Instruction, scale: Operand, depth: int) -> list[_Term] | None:
    if made.opcode in ("add", "sub"):
        scales = scale, scale if made.opcode == "add" else s.b.sub(0, scale)
        x, y = (_scaled(s, *pair, depth) for pair in zip(made.operands, scales, strict=True))
        return x + y if x and y else None
    if made.opcode == "shl" and (by := uniform(s, made.operands[1])) is not None:
        return _scaled(s, made.operands[0], s.b.left(scale, by), depth)
    if made.opcode != "mul":
        return None
    for lanes, other in (made.operands, made.operands[::-1]):
        if (factor := uniform(s, other)) is not None:
            return _scaled(s, lanes, s.b.mul(scale, factor), depth)
    left, right = (_short(s, each) for each in made.operands)
    return [(left, right)] if left and right and scale == 1 else None


def _scaled(s: Lowering, value: llvmir.Value, scale: Operand, depth: int) -> list[_Term] | None:
    if short := _short(s, value):
        return [(short, scale)]
    if (word := uniform(s, value)) is not None:
        ones = [Repeated.of(16, 1)] * -(-value.type.count // 16)
        return [(_Short(ones, False), s.b.mul(word, scale))]
    made = s.definitions.get(value)
    return _terms(s, made, scale, depth + 1) if made and depth < _MOST_DEPTH else None


def as_products(s: Lowering, made: llvmir.Instruction) -> Pieces | None:
    """The result of an instruction on lanes of 32 bits, if it is such a sum."""
    if not (terms := _terms(s, made, 1, 0)):
        return None
    if all(isinstance(lanes.pieces[0], Repeated) for lanes, _ in terms):
        return None
    upper, lower = [], []
    for lanes, factor in terms:
        if not isinstance(factor, _Short):
            word, is_short = factor, isinstance(factor, int) and -(2**15) <= signed(factor) < 2**15
            factor = _Short(arithmetic.constant(16, word, lanes.pieces), is_short)
            if not is_short and (high := s.b.right(word, 16)) != 0:
                halves = arithmetic.constant(16, high, lanes.pieces)
                upper.append((lanes.pieces, halves, arithmetic.signs(lanes.is_signed, False)))
        lower.append(
            (lanes.pieces, factor.pieces, arithmetic.signs(lanes.is_signed, factor.is_signed))
        )
    return arithmetic.sum_of_products(s.unit, upper, lower)
