"""A calling convention, and the registers that an allocator may use.

The stack grows upward. Arguments that find no register lie just below the stack pointer at the
call, the first one highest.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

#: The banks of words. The last two hold what is added to a pointer, after or for an access.
GENERAL_BANK, POINTER_BANK, MODIFIER_BANK, INDEX_BANK = "general", "pointer", "modifier", "index"
#: The wide banks.
VECTOR_BANK, ACCUMULATOR_BANK = "vector", "accumulator"
_WORD_BYTES = 4

Places = tuple[str, ...] | tuple[int, ...]


class Convention(NamedTuple):
    stack_align: int
    banks: Mapping[str, tuple[str, ...]]
    preserved: tuple[str, ...]
    arguments: Mapping[str, tuple[str, ...]]
    # By bank and size in words, the choices of registers, each of which holds `part_bytes`.
    wide_arguments: Mapping[str, Mapping[int, Sequence[tuple[str, ...]]]]
    part_bytes: int
    largest_returned_structure: int

    @property
    def clobbered(self) -> tuple[str, ...]:
        return tuple(n for bank in self.banks.values() for n in bank if n not in self.preserved)

    def bank_of(self, register: str) -> str:
        for bank, names in self.banks.items():
            if register in names:
                return bank
        for bank, sizes in self.wide_arguments.items():
            if any(register in names for choices in sizes.values() for names in choices):
                return bank
        raise KeyError(register)

    def assign(self, pieces: Sequence[tuple[str, int]]) -> list[Places]:
        """Where each piece goes, given its bank and its size in words.

        A piece gets registers, or else the offset of each of its words from the stack pointer.
        """
        taken: set[str] = set()
        depth = 0
        found: list[Places] = []
        for bank, words in pieces:
            size = words * _WORD_BYTES
            if bank in self.wide_arguments:
                choices, align = self.wide_arguments[bank][words], min(size, self.stack_align)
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
