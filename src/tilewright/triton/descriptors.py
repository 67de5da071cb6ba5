"""Walks through host memory, and the shim's descriptors that make them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from tilewright.target.device import TileLimits
from tilewright.triton.ttir import Op

Dims = tuple[tuple[int, int], ...]  # Sizes and strides in words, outermost first.
Walk = tuple[int, Dims]  # With its first word.


@dataclass
class Transfer:
    """`count` tiles, each `step` words after the last."""

    op: Op
    time: tuple[int, int]  # When the cores need its first tile: the turn, and the step in it.
    offset: int
    tile: Dims
    count: int = 1
    step: int = 0

    @property
    def dims(self) -> Dims:
        return simplified(((self.count, self.step), *self.tile))

    def absorb(self, offset: int, tile: Dims, limits: TileLimits) -> bool:
        """Takes on a further tile, if one descriptor can still do all."""
        step = self.step if self.count > 1 else offset - self.offset
        if tile != self.tile or offset != self.offset + self.count * step:
            return False
        if not descriptor_dims(simplified(((self.count + 1, step), *tile)), limits):
            return False
        self.count, self.step = self.count + 1, step
        return True


def simplified(dims: Dims) -> Dims:
    merged: list[tuple[int, int]] = []
    for size, stride in dims:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = (merged[-1][0] * size, stride)
        elif size > 1:
            merged.append((size, stride))
    return tuple(merged) or ((1, 1),)


def descriptor_dims(dims: Dims, limits: TileLimits) -> Dims | None:
    """The four dimensions of a descriptor that walks so, if there is one. The first repeats it."""
    if len(dims) == 1 and dims[0][1] == 1:
        return ((1, 0), (1, 0), (1, 0), *dims)
    repeat = (1, 0)
    too_long = any(size > limits.max_wrap for size, _ in dims[1:])
    if dims[0][1] == 0 or len(dims) > limits.dimensions or too_long:
        repeat, dims = dims[0], dims[1:] or ((1, 1),)
    fits = (
        len(dims) <= limits.dimensions
        and repeat[0] <= limits.max_iterations
        and 0 <= repeat[1] <= limits.max_step
        and all(0 < stride <= limits.max_step for _, stride in dims)
    )
    if fits and len(dims) == 1 and dims[0][1] == 1:
        return (repeat, (1, 0), (1, 0), *dims)
    if not fits or any(size > limits.max_wrap for size, _ in dims[1:]):
        return None
    if len(dims) < limits.dimensions and dims[0][0] > limits.max_wrap:
        # Only the third dimension has no limit on its size.
        (size, stride), rest = dims[0], dims[1:]
        return (repeat, (size, stride), *((1, 0),) * (limits.dimensions - len(dims)), *rest)
    return (repeat, *((1, 0),) * (limits.dimensions - len(dims)), *dims)


def merged(transfers: list[Transfer], limits: TileLimits) -> list[Transfer]:
    """Makes a stream's like transfers the tiles of larger ones, for as long as that saves any."""
    larger: list[Transfer] = []
    for one in transfers:
        dims = one.dims
        if not (larger and larger[-1].absorb(one.offset, dims, limits)):
            larger.append(Transfer(one.op, one.time, one.offset, dims))
    return larger if len(larger) == len(transfers) else merged(larger, limits)


def words(dims: Dims) -> int:
    return math.prod(size for size, _ in dims)


def in_packets(walk: Walk, packet: int) -> Iterable[Walk]:
    """Cuts a walk into parts of so many words. All sizes are powers of two."""
    offset, ((size, stride), *inner) = walk
    if words(walk[1]) <= packet:
        return [walk]
    count = max(1, packet // words(tuple(inner)))
    dims = simplified(((count, stride), *inner))
    parts = ((offset + at * stride, dims) for at in range(0, size, count))
    return [each for part in parts for each in in_packets(part, packet)]
