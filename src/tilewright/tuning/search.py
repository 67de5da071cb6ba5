"""Which points of a space to try next. A point is a position in each parameter's list of values."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Collection, Iterator, Sequence

Point = tuple[int, ...]


def next_points(
    sizes: Sequence[int], budget: int | None, tried: Collection[Point], ranked: Sequence[Point]
) -> list[Point]:
    """The next batch, which is empty at the end. `ranked` are the good points, the best first.

    Half of a budget samples the space. The rest climbs from the best points to their neighbours.
    """
    if budget is None or budget >= math.prod(sizes):
        return [] if tried else list(itertools.product(*map(range, sizes)))
    left = budget - len(tried)
    for point in ranked:
        if fresh := [other for other in _neighbours(point, sizes) if other not in tried]:
            return fresh[:left]
    chance = random.Random(len(tried))  # Seeded, so that a sweep resumes on the same points.
    sample: set[Point] = set()
    while len(sample) < (left + 1) // 2:
        if (point := tuple(map(chance.randrange, sizes))) not in tried:
            sample.add(point)
    return sorted(sample)


def _neighbours(point: Point, sizes: Sequence[int]) -> Iterator[Point]:
    for axis, at in enumerate(point):
        for other in (at + 1, at - 1):
            if 0 <= other < sizes[axis]:
                yield (*point[:axis], other, *point[axis + 1 :])
