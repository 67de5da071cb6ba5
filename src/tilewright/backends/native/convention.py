"""Peano's calling convention for AIE2, and the registers that the allocator may use.

The stack grows upward. Arguments that find no register lie just below the stack pointer at the
call, the first one highest.
"""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.backends.native.code import WORD_BYTES

STACK_ALIGN = 32
BANKS = {
    "r": tuple(f"r{n}" for n in range(32)),
    "p": tuple(f"p{n}" for n in range(8)),
    "m": tuple(f"m{n}" for n in range(8)),
    "dj": tuple(f"dj{n}" for n in range(8)),
}
PRESERVED = (*BANKS["r"][16:24], "p6", "p7")
CLOBBERED = tuple(name for bank in BANKS.values() for name in bank if name not in PRESERVED)
LARGEST_RETURNED_STRUCTURE = 16

_SCALARS = {"r": BANKS["r"][:8], "p": BANKS["p"][:6]}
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
WIDE_BANKS = {"vector": _VECTORS, "accumulator": _ACCUMULATORS}
HALF_BYTES = 32

Places = tuple[str, ...] | tuple[int, ...]


def assign(pieces: Sequence[tuple[str, int]]) -> list[Places]:
    """Where each piece goes, given its bank (`r`, `p` or a wide one) and its size in words.

    A piece gets registers, or else the offset of each of its words from the stack pointer.
    """
    taken: set[str] = set()
    depth = 0
    found: list[Places] = []
    for bank, words in pieces:
        if bank in WIDE_BANKS:
            choices = WIDE_BANKS[bank][words]
        else:
            row = _SCALARS[bank]
            choices = [row[first : first + words] for first in range(len(row) - words + 1)]
        if free := next((names for names in choices if taken.isdisjoint(names)), None):
            taken.update(free)
            found.append(free)
        else:
            size = words * WORD_BYTES
            depth += size + -depth % (min(size, STACK_ALIGN) if bank in WIDE_BANKS else WORD_BYTES)
            found.append(tuple(range(-depth, size - depth, WORD_BYTES)))
    return found
