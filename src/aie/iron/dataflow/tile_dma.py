"""A tile's DMA, programmed by hand. Add it with `Runtime.add_tile_dma`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from aie._errors import misuse
from aie.dialects import _dma as dma
from aie.dialects._aie_enum_gen import DMAChannelDir
from aie.dialects._aie_ops_gen import DMABDPacketOp, EndOp
from aie.helpers.taplib import TensorAccessPattern
from aie.helpers.util import pack_pad_value
from aie.ir._declared import Declared
from aie.ir._graph import Record, located
from aie.iron.buffer import Buffer
from aie.iron.device import Tile
from aie.iron.lock import Lock
from tilewright.diagnostics import Location, caller_location


class _Default(str):
    """Tells a value that was left out from the same one spelt out."""


_UNSAID = _Default("self")


@dataclass
class Acquire:
    lock: Lock
    value: int = 1
    greater_equal: bool = True

    def emit(self) -> None:
        (self.lock.acquire if self.greater_equal else self.lock.acquire_exact)(self.value)


@dataclass
class Release:
    lock: Lock
    value: int = 1

    def emit(self) -> None:
        self.lock.release(self.value)


@dataclass
class BdIteration:
    """Each use of a descriptor starts `stride` elements further on, for `size` uses."""

    size: int
    stride: int
    current: int = 0


@dataclass
class Bd:
    """A descriptor. `next` is "self", a position in the channel's list, or None to stop.

    Without one it repeats itself. In a channel that states `loop`, it then leads on to the
    following descriptor, and so it does with None.
    """

    buffer: Buffer
    offset: int = 0
    length: int | None = None
    acquires: list[Acquire] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    next: int | str | None = _UNSAID
    packet: tuple[int, int] | None = None
    sizes: list[int] = field(default_factory=list)
    strides: list[int] = field(default_factory=list)
    pad_dimensions: Sequence[Sequence[int]] | None = None
    iteration: BdIteration | None = None
    location: Location | None = field(default_factory=caller_location, repr=False, compare=False)
    tap: TensorAccessPattern | None = field(default=None, kw_only=True)

    def _walk(self) -> tuple[Any, ...]:
        tap = self.tap
        if tap is None:
            return self.sizes, self.strides, self.offset or None, self.length
        if self.sizes or self.strides or self.offset or self.length is not None:
            message = "a Bd takes either a tap, or an offset, length, sizes and strides"
            raise misuse(message, at=self.location)
        return tap.sizes, tap.strides, tap.offset or None, math.prod(tap.sizes)

    def emit(self) -> None:
        for acquire in self.acquires:
            acquire.emit()
        if self.packet is not None:
            DMABDPacketOp(*self.packet)
        walk, iteration = self._walk(), self.iteration and astuple(self.iteration)
        dma.dma_bd(self.buffer, *walk, pad_dimensions=self.pad_dimensions, iteration=iteration)
        for release in self.releases:
            release.emit()


@dataclass
class DmaChannel:
    """`loop` says whether the first descriptor follows the last. A chain that ends is run
    `repeat_count` more times.
    """

    direction: DMAChannelDir
    channel: int
    bds: list[Bd]
    pad_value: int = 0
    repeat_count: int = 0
    loop: bool | None = field(default=None, kw_only=True)

    def pad_word(self) -> int:
        if not self.pad_value:
            return 0
        widths = {np.dtype(bd.buffer.dtype).itemsize for bd in self.bds if bd.pad_dimensions}
        if len(widths) != 1:
            raise misuse("a pad_value needs padded descriptors, all with one size of element")
        return pack_pad_value(self.pad_value, widths.pop())

    def successor(self, position: int) -> int | None:
        bd = self.bds[position]
        if self.loop is not None and (bd.next is _UNSAID or bd.next is None):
            return position + 1 if position + 1 < len(self.bds) else 0 if self.loop else None
        following = position if bd.next == "self" else bd.next
        if isinstance(following, str) or following not in (None, *range(len(self.bds))):
            choices = f"'self', None, or a position below {len(self.bds)}"
            raise misuse(f"a Bd's next is {bd.next!r}, but must be {choices}", at=bd.location)
        return following


class TileDma(Declared):
    def __init__(self, tile: Tile, channels: Iterable[DmaChannel]) -> None:
        super().__init__()
        self.tile, self.channels = tile, list(channels)
        for buffer in self.all_buffers_and_locks()[0]:
            buffer.tile = buffer.tile or tile

    def all_tiles(self) -> list[Tile]:
        return [self.tile]

    def all_buffers_and_locks(self) -> tuple[list[Buffer], list[Lock]]:
        bds = [bd for channel in self.channels for bd in channel.bds]
        locks = (use.lock for bd in bds for uses in (bd.acquires, bd.releases) for use in uses)
        return list(dict.fromkeys(bd.buffer for bd in bds)), list(dict.fromkeys(locks))

    def _program(self, blocks: dma.NumberedBlocks) -> None:
        """Block n starts channel n, block (n, k) is its descriptor k, and the last one ends."""
        for n, channel in enumerate(self.channels):
            heads = [blocks[n, position] for position in range(max(1, len(channel.bds)))]
            with blocks[n]:
                start = {"dest": heads[0], "chain": blocks[n + 1], "pad_value": channel.pad_word()}
                start["repeat_count"] = channel.repeat_count or None
                dma.dma_start(channel.direction, channel.channel, **start)
        end = blocks[len(self.channels)]
        for n, channel in enumerate(self.channels):
            for position, bd in enumerate(channel.bds):
                following = channel.successor(position)
                with blocks[n, position], located(bd.location):
                    bd.emit()
                    dma.next_bd(end if following is None else blocks[n, following])
        with end:
            EndOp()

    def _declare(self, scope: Record) -> Any:
        tile = self.tile.op
        kind = dma.memtile_dma if tile.is_mem_tile() else dma.mem
        return (dma.shim_mem if tile.is_shim_tile() else kind)(tile)(self._program)
