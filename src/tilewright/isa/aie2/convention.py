"""Peano's calling convention for AIE2."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.isa.convention import (
    ACCUMULATOR_BANK,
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
    8: [(f"am{quarter}{n}",) for quarter in ("ll", "hl", "lh", "hh") for n in range(9)],
    16: [(f"am{half}l{n}", f"am{half}h{n}") for half in "lh" for n in range(9)],
    32: [tuple(f"am{quarter}{n}" for quarter in QUARTERS) for n in range(9)],
}

CONVENTION = Convention(
    stack_align=32,
    banks={
        **SHARED_BANKS,
        ACCUMULATOR_BANK: tuple(f"am{q}{n}" for n in range(9) for q in QUARTERS),
    },
    preserved=(*WORD_BANKS[GENERAL_BANK][16:24], "p6", "p7"),
    arguments=WORD_ARGUMENTS,
    wide_arguments={VECTOR_BANK: VECTOR_ARGUMENTS, ACCUMULATOR_BANK: _ACCUMULATORS},
    part_bytes={VECTOR_BANK: 32, ACCUMULATOR_BANK: 32},
    largest_returned_structure=16,
)
