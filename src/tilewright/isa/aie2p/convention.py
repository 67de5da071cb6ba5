"""Peano's calling convention for AIE2P."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.isa.convention import (
    ACCUMULATOR_BANK,
    EXPONENT_BANK,
    GENERAL_BANK,
    QUARTERS,
    SHARED_BANKS,
    VECTOR_ARGUMENTS,
    VECTOR_BANK,
    WORD_ARGUMENTS,
    WORD_BANKS,
    Convention,
)

# By the size in words.
_ACCUMULATORS: dict[int, Sequence[tuple[str, ...]]] = {
    16: [(f"bm{quarter}{n}",) for quarter in ("ll", "hl", "lh", "hh") for n in range(5)],
    32: [(f"bm{half}l{n}", f"bm{half}h{n}") for half in "lh" for n in range(5)],
    64: [tuple(f"bm{quarter}{n}" for quarter in QUARTERS) for n in range(5)],
}

CONVENTION = Convention(
    stack_align=64,
    banks={
        **SHARED_BANKS,
        ACCUMULATOR_BANK: tuple(f"bm{q}{n}" for n in range(5) for q in QUARTERS),
        EXPONENT_BANK: tuple(f"e{half}{n}" for n in range(12) for half in "lh"),
    },
    preserved=(*WORD_BANKS[GENERAL_BANK][8:16], "p6", "p7"),
    arguments=WORD_ARGUMENTS,
    wide_arguments={VECTOR_BANK: VECTOR_ARGUMENTS, ACCUMULATOR_BANK: _ACCUMULATORS},
    part_bytes={VECTOR_BANK: 32, ACCUMULATOR_BANK: 64},
    largest_returned_structure=16,
)
