"""Peano's calling convention for AIE2."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.isa.convention import (
    ACCUMULATOR_BANK,
    GENERAL_BANK,
    INDEX_BANK,
    MODIFIER_BANK,
    POINTER_BANK,
    VECTOR_BANK,
    Convention,
)

_BANKS = {
    GENERAL_BANK: tuple(f"r{n}" for n in range(32)),
    POINTER_BANK: tuple(f"p{n}" for n in range(8)),
    MODIFIER_BANK: tuple(f"m{n}" for n in range(8)),
    INDEX_BANK: tuple(f"dj{n}" for n in range(8)),
}
_EVEN_FIRST = (*range(0, 12, 2), *range(1, 12, 2))
# A vector goes in halves of 256 bits, by its size in words.
_HALVES = [(f"w{half}{n}",) for half in "lh" for n in _EVEN_FIRST]
_VECTORS: dict[int, Sequence[tuple[str, ...]]] = {
    4: _HALVES,
    8: _HALVES,
    16: [(f"wl{n}", f"wh{n}") for n in _EVEN_FIRST],
    32: [(f"wl{n}", f"wh{n}", f"wl{n + 1}", f"wh{n + 1}") for n in range(4, 12, 2)],
}
_ACCUMULATORS: dict[int, Sequence[tuple[str, ...]]] = {
    8: [(f"am{quarter}{n}",) for quarter in ("ll", "hl", "lh", "hh") for n in range(9)],
    16: [(f"am{half}l{n}", f"am{half}h{n}") for half in "lh" for n in range(9)],
    32: [tuple(f"am{quarter}{n}" for quarter in ("ll", "lh", "hl", "hh")) for n in range(9)],
}

CONVENTION = Convention(
    stack_align=32,
    banks=_BANKS,
    preserved=(*_BANKS[GENERAL_BANK][16:24], "p6", "p7"),
    arguments={GENERAL_BANK: _BANKS[GENERAL_BANK][:8], POINTER_BANK: _BANKS[POINTER_BANK][:6]},
    wide_arguments={VECTOR_BANK: _VECTORS, ACCUMULATOR_BANK: _ACCUMULATORS},
    part_bytes=32,
    largest_returned_structure=16,
)
