"""A calling convention, and the registers that an allocator may use.

The stack grows upward. Arguments that find no register lie just below the stack pointer at the
call, the first one highest.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

#: The banks of words. The last two hold what is added to a pointer, after or for an access.
GENERAL_BANK, POINTER_BANK, MODIFIER_BANK, INDEX_BANK = "general", "pointer", "modifier", "index"
#: The banks of the vector units, of which a call keeps nothing.
VECTOR_BANK, ACCUMULATOR_BANK = "vector", "accumulator"
SHIFT_BANK, EXPONENT_BANK = "shift", "exponent"
WIDE_BANKS = (VECTOR_BANK, ACCUMULATOR_BANK)
VECTOR_UNIT_BANKS = (*WIDE_BANKS, SHIFT_BANK, EXPONENT_BANK)
_WORD_BYTES = 4

#: What both cores have alike.
WORD_BANKS = {
    GENERAL_BANK: tuple(f"r{n}" for n in range(32)),
    POINTER_BANK: tuple(f"p{n}" for n in range(8)),
    MODIFIER_BANK: tuple(f"m{n}" for n in range(8)),
    INDEX_BANK: tuple(f"dj{n}" for n in range(8)),
}
#: Each bank lists its leaves so that those of one larger register are neighbours.
SHARED_BANKS = {
    **WORD_BANKS,
    SHIFT_BANK: tuple(f"s{n}" for n in range(4)),
    VECTOR_BANK: tuple(f"w{half}{n}" for n in range(12) for half in "lh"),
}
QUARTERS = ("ll", "lh", "hl", "hh")
WORD_ARGUMENTS = {
    GENERAL_BANK: WORD_BANKS[GENERAL_BANK][:8],
    POINTER_BANK: WORD_BANKS[POINTER_BANK][:6],
}
_EVEN_FIRST = (*range(0, 12, 2), *range(1, 12, 2))
_HALVES = [(f"w{half}{n}",) for half in "lh" for n in _EVEN_FIRST]
#: A vector goes in halves of 256 bits, by its size in words.
VECTOR_ARGUMENTS: dict[int, Sequence[tuple[str, ...]]] = {
    4: _HALVES,
    8: _HALVES,
    16: [(f"wl{n}", f"wh{n}") for n in _EVEN_FIRST],
    32: [(f"wl{n}", f"wh{n}", f"wl{n + 1}", f"wh{n + 1}") for n in range(4, 12, 2)],
}
_WIDEST_ARGUMENT_ALIGNMENT = 32

Places = tuple[str, ...] | tuple[int, ...]


class Convention(NamedTuple):
    stack_align: int
    banks: Mapping[str, tuple[str, ...]]
    preserved: tuple[str, ...]
    arguments: Mapping[str, tuple[str, ...]]
    # By bank and size in words, the choices of registers, each of which holds `part_bytes`.
    wide_arguments: Mapping[str, Mapping[int, Sequence[tuple[str, ...]]]]
    part_bytes: Mapping[str, int]
    largest_returned_structure: int

    @property
    def clobbered(self) -> tuple[str, ...]:
        """Of the banks of words."""
        return tuple(n for bank in WORD_BANKS.values() for n in bank if n not in self.preserved)

    def bank_of(self, register: str) -> str:
        for bank, names in self.banks.items():
            if register in names:
                return bank
        raise KeyError(register)

    def assign(
        self, pieces: Sequence[tuple[str, int]], results: Sequence[Places] = ()
    ) -> list[Places]:
        """Where each piece goes, given its bank and its size in words.

        A piece gets registers, or else the offset of each of its words from the stack pointer.
        No argument goes in a register in which the function returns one of its `results`.
        """
        taken = {name for names in results for name in names}
        depth = 0
        found: list[Places] = []
        for bank, words in pieces:
            size = words * _WORD_BYTES
            if bank in self.wide_arguments:
                choices = self.wide_arguments[bank][words]
                align = min(size, _WIDEST_ARGUMENT_ALIGNMENT)
            else:
                row, align = self.arguments[bank], _WORD_BYTES
                choices = [row[first : first + words] for first in range(len(row) - words + 1)]
            if free := next((names for names in choices if taken.isdisjoint(names)), None):
                taken.update(free)
                found.append(free)
            else:
                depth += size + -depth % align
                found.append(tuple(range(-depth, size - depth, _WORD_BYTES)))
        return found
