"""How a kernel lies in a core's memory: its tiles, and the rings through which they pass."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tilewright.frozen import frozen
from tilewright.triton.axes import Kernel, Tiling
from tilewright.triton.ttir import BYTES, Block, Op

WORD, LINE = 4, 64
# The first channel runs down a column of cores, and the second down a column or along a row.
FIRST, SECOND, STORES = range(3)
STACK_BYTES, _STATIC_BYTES = 4096, 2048
ROOM_BYTES = 65536 - STACK_BYTES - _STATIC_BYTES  # For the rings and the tiles.

ASSUMED_ITERATIONS = 8
STREAMING_PACKET = 4096
STRIPS = (64, 32, 16, 8)  # The vectors that a function of floats may take at a time.
_PRODUCT_PACKET, _SHORT_PACKET = 8192, 512
_DEPTH = 4  # So that a column's packets for one turn arrive while its cores compute.


class Ring(NamedTuple):
    """A channel moves whole packets. A smaller tile is padded to one."""

    packet: int
    depth: int

    @property
    def size(self) -> int:
        return self.packet * self.depth


@frozen
class Layout:
    tiling: Tiling
    channels: dict[Op, int]
    rings: dict[int, Ring]
    strip: int = STRIPS[-1]

    @property
    def ring_bytes(self) -> int:
        return sum(ring.size for ring in self.rings.values())

    def tighter(self) -> Layout | None:
        """With the largest ring halved, unless all are small."""
        channel, ring = max(self.rings.items(), key=lambda item: (item[1].size, item[0]))
        if ring.size <= _SHORT_PACKET:
            return None
        half = Ring(ring.packet, ring.depth // 2) if ring.depth > 1 else Ring(ring.packet // 2, 1)
        return replace(self, rings={**self.rings, channel: half})


def tile_bytes(kernel: Kernel, tiling: Tiling, access: Op) -> int:
    pointers = access.operands[0]
    return math.prod(kernel.tile(pointers, tiling)) * BYTES[pointers.element]


def _repeats(kernel: Kernel, tiling: Tiling, block: Block, times: int) -> Iterator[tuple[Op, int]]:
    for op in block.ops:
        yield op, times
        inner = ASSUMED_ITERATIONS if op.name in ("scf.for", "scf.while") else 1
        if axis := kernel.swept.get(op):
            inner = axis.size // tiling[axis]
        for region in op.regions:
            yield from _repeats(kernel, tiling, region, times * inner)


def main_accesses(kernel: Kernel, tiling: Tiling, among: list[Op]) -> list[Op]:
    """Those that seem to move a fair part of the bytes."""
    repeats = dict(_repeats(kernel, tiling, kernel.body, 1))
    moved = {op: repeats[op] * tile_bytes(kernel, tiling, op) for op in among}
    return [op for op in among if 4 * moved[op] >= max(moved.values())]


def first_product(kernel: Kernel) -> Op | None:
    return next((op for op in kernel.body.walk() if op.name == "tt.dot"), None)


def _channels(kernel: Kernel) -> dict[Op, int]:
    """What a row of a product's tiles shares gets a channel to itself. Other loads take turns."""
    channels, product = dict.fromkeys(kernel.accesses, STORES), first_product(kernel)
    for n, op in enumerate(op for op in kernel.accesses if op.name == "tt.load"):
        channels[op] = n % 2
        if product:
            down, across = (axis in kernel.of(op.result) for axis in kernel.of(product.result)[-2:])
            channels[op] = SECOND if down and not across else FIRST
    return channels


def roomy_layout(kernel: Kernel, tiling: Tiling) -> Layout:
    """With the rings that serve these tiles best, whether or not they fit."""
    channels, has_product = _channels(kernel), first_product(kernel) is not None
    rings = {FIRST: Ring(LINE, 1)}
    for channel in sorted({*channels.values()}):
        ops = [op for op in channels if channels[op] == channel]
        sizes = {op: tile_bytes(kernel, tiling, op) for op in ops}
        limits = [sizes[op] for op in main_accesses(kernel, tiling, ops)]
        if channel == STORES:  # Its padding would be written to host memory.
            limits.append(max(min(sizes.values()), _SHORT_PACKET))
        packet = max(LINE, min(*limits, _PRODUCT_PACKET if has_product else STREAMING_PACKET))
        rings[channel] = Ring(packet, 1 if has_product or channel == STORES else _DEPTH)
    return Layout(tiling, channels, rings)
