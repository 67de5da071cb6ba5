"""Gives each bundle its size: the shortest, unless an address must be aligned or kept away.

Whatever is jumped to lies on 16 bytes. Longer formats pad without costing a cycle.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from tilewright.backends.native.schedule.blocks import LONGEST_BUNDLE, Listing
from tilewright.backends.native.schedule.nodes import Row
from tilewright.isa import CoreTarget


@cache
def _sizes(core: CoreTarget, slots: tuple[str, ...]) -> tuple[int, ...]:
    return core.isa.sizes(slots)


def _sets_up_a_loop(core: CoreTarget, row: Row) -> bool:
    return any(result in core.registers.loop for _, op in row for result in op.results)


def _padded(choices: Sequence[Sequence[int]], sizes: Sequence[int]) -> list[int]:
    """The sizes that reach the next boundary with the fewest bytes added."""
    missing = -sum(sizes) % LONGEST_BUNDLE
    # For each remainder, the fewest added bytes that give it, and the bundles that grow.
    best: dict[int, tuple[int, dict[int, int]]] = {0: (0, {})}
    for index in reversed(range(len(sizes))):
        if missing in best and best[missing][0] == missing:
            break
        for added, grown in list(best.values()):
            for size in choices[index]:
                total = added + size - sizes[index]
                if total > added and total < best.get(total % LONGEST_BUNDLE, (total + 1,))[0]:
                    best[total % LONGEST_BUNDLE] = total, {**grown, index: size}
    return [best[missing][1].get(index, size) for index, size in enumerate(sizes)]


def bundle_sizes(core: CoreTarget, listing: Listing) -> list[int]:
    rows = listing.rows
    choices = [_sizes(core, tuple(instruction.form.slot for instruction, _ in row)) for row in rows]
    sizes = [each[0] for each in choices]
    for end in listing.loop_ends:
        setup = next(index for index in reversed(range(end)) if _sets_up_a_loop(core, rows[index]))
        for index in range(setup, end):
            if sum(sizes[setup:end]) >= core.isa.loop_setup:
                break
            sizes[index] = LONGEST_BUNDLE
    for start, end in pairwise(sorted({0, *listing.aligned})):
        sizes[start:end] = _padded(choices[start:end], sizes[start:end])
    return sizes
