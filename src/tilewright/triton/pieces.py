"""Cuts a launch's programs into pieces, and finds the tiles that each loads and stores.

The device sees two buffers: one is only read and the other only written. Each holds the parts of
the tensors that it needs, and then a staging area. A tile that the shim DMA cannot address, or of
which only a part is to be moved, lies packed in that area, and the host gathers or scatters it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tilewright.diagnostics import DesignError, Note
from tilewright.target.device import TileLimits
from tilewright.triton.addresses import Access, Affine, Integers, Sum, Tracer, dense
from tilewright.triton.axes import Axis
from tilewright.triton.core_source import Program
from tilewright.triton.descriptors import Dims, Walk, descriptor_dims, simplified, words
from tilewright.triton.layout import STORES, WORD
from tilewright.triton.normalise import ATOMIC
from tilewright.triton.pointers import Array, Placement
from tilewright.triton.ttir import BYTES, Op
from tilewright.triton.waves import first_wave


class Window(NamedTuple):
    """The bytes of a region from `low` to `high`, which lie at `start` in a buffer."""

    start: int
    low: int
    high: int


class LateMask(NamedTuple):
    """The bytes of a buffer in which a core says which elements of a tile it stores."""

    flags: Array
    tensor: Placement
    offsets: Array


class Staged(NamedTuple):
    """Elements that the host moves. The indices count elements of `size` bytes in a buffer."""

    order: tuple[int, int]
    size: int
    in_tensor: Array
    in_staging: Array
    op: Op
    mask: LateMask | None


@dataclass
class Buffer:
    regions: dict[int, Window] = field(default_factory=dict)
    size: int = 0
    staged: list[Staged] = field(default_factory=list)

    @property
    def words(self) -> int:
        """Even, so that the buffer can also be seen as elements of 8 bytes."""
        return 2 * (self.size // (2 * WORD) + 1)

    def take(self, size: int) -> int:
        start = -(-self.size // 8) * 8
        self.size = start + -(-size // WORD) * WORD
        return start


def _bounds(access: Access) -> tuple[int, int]:
    offsets = access.offsets
    if isinstance(offsets, Affine):
        return offsets.bounds(access.op.operands[0].shape)
    return int(offsets.min()), int(offsets.max())


class Site:
    """An access, made ready to be cut into tiles."""

    def __init__(self, access: Access, plan: Pieces, order: tuple[int, int]) -> None:
        self.op, self.mask, self.order = access.op, access.mask, order
        pointers = access.op.operands[0]
        self.offsets, self.shape = access.offsets, pointers.shape
        self.size = BYTES[pointers.element]
        self.axes = plan.program.kernel.of(pointers)
        self.tile = plan.program.kernel.tile(pointers, plan.program.tiling)
        self.tensor = access.tensor
        self.channel = plan.program.layout.channels[access.op]
        self.packet = plan.program.layout.rings[self.channel].packet
        self.buffer = plan.outputs if self.channel == STORES else plan.inputs
        window = self.buffer.regions[self.tensor.region]
        self.start = window.start - window.low + self.tensor.start
        self.is_late = self.op in plan.program.kernel.steering.late_stores
        self.dims: Dims | None = None
        self.low, self.high = _bounds(access)
        if isinstance(self.offsets, Affine) and not (self.is_late or ATOMIC in self.op.properties):
            self.dims = self._in_words(self.offsets.strides)
        if self.dims and words(self.dims) * WORD < self.packet:
            # A load may read on past its tile. Any other padding is made in the staging area.
            reads_on = self.channel != STORES and self.dims == ((words(self.dims), 1),)
            self.dims = ((self.packet // WORD, 1),) if reads_on else None
        if self.dims and not descriptor_dims(self.dims, plan.limits):
            self.dims = None
        self.is_zeroed = self.op in plan.program.kernel.steering.zeroed_loads
        self.storage = self.tensor.storage
        self.inside = self.low in self.storage and self.high in self.storage

    def _in_words(self, strides: Sequence[int]) -> Dims | None:
        steps = (stride * self.size for stride in strides)
        *outer, (run, step) = simplified((*zip(self.tile, steps, strict=True), (self.size, 1)))
        if step != 1 or run % WORD or any(stride % WORD for _, stride in outer):
            return None
        return simplified((*((size, stride // WORD) for size, stride in outer), (run // WORD, 1)))

    def bytes_touched(self) -> Array:
        """Counted from the start of the region."""
        offsets = np.broadcast_to(dense(self.offsets, self.shape), self.shape)
        used = offsets if self.mask is None else offsets[np.broadcast_to(self.mask, self.shape)]
        firsts = self.tensor.start + used.reshape(-1, 1) * self.size
        return np.asarray(firsts + np.arange(self.size))

    def may_meet(self, other: Site) -> bool:
        (a, b), (c, d) = (
            (s.tensor.start + s.low * s.size, s.tensor.start + (s.high + 1) * s.size)
            for s in (self, other)
        )
        return self.tensor.region == other.tensor.region and a < d and c < b

    def cut(self, array: Array, corner: Sequence[int]) -> Array:
        window = tuple(slice(at, at + size) for at, size in zip(corner, self.tile, strict=True))
        return np.asarray(np.broadcast_to(array, self.shape)[window])

    @property
    def padded_sizes(self) -> list[int]:
        """The bytes that carry a tile, and then its mask if the core sends that along."""
        count = math.prod(self.tile)
        return [max(self.packet, count * size) for size in (self.size, 1)[: 1 + self.is_late]]

    def offsets_at(self, corner: Sequence[int]) -> Integers:
        if not isinstance(self.offsets, Affine):
            return self.cut(self.offsets, corner)
        moved = sum(map(int.__mul__, self.offsets.strides, corner))
        return Affine(self.offsets.base + moved, self.offsets.strides)

    def walk(self, corner: Sequence[int]) -> Walk | None:
        """How the DMA reaches a tile where it lies, if it can."""
        offsets = self.offsets_at(corner)
        if not self.dims or not isinstance(offsets, Affine):
            return None
        start = self.start + offsets.base * self.size
        is_direct = start % WORD == 0 and self._is_whole(offsets, corner)
        return (start // WORD, self.dims) if is_direct else None

    def _is_whole(self, offsets: Affine, corner: Sequence[int]) -> bool:
        """A load may bring elements that are masked off, if the core replaces them."""
        if not self.inside and not all(n in self.storage for n in offsets.bounds(self.tile)):
            return False
        if self.mask is None or not (self.channel == STORES or self.is_zeroed):
            return True
        return bool(self.cut(self.mask, corner).all())

    def content(self, corner: Sequence[int]) -> Hashable:
        """Equal for tiles that hold the same elements."""
        offsets, mask = self.offsets_at(corner), self.mask
        return (
            self.start,
            offsets if isinstance(offsets, Affine) else offsets.tobytes(),
            None if mask is None else np.packbits(self.cut(mask, corner)).tobytes(),
        )

    def staged(self, corner: Sequence[int]) -> list[Walk]:
        """Gives a tile a place in the staging area."""
        offsets = np.broadcast_to(dense(self.offsets_at(corner), self.tile), self.tile).ravel()
        wanted = np.ones(offsets.size, bool)
        if self.mask is not None:
            wanted = self.cut(self.mask, corner).ravel()
        inside = self.tensor.holds(offsets)
        if not self.is_late and (strays := offsets[wanted & ~inside]).size:
            raise self.tensor.overrun(self.op, int(strays[0]))
        lanes, walks = np.flatnonzero(wanted), self.discarded()
        starts = [offset * WORD for offset, _ in walks]
        places = self.start // self.size + offsets[lanes], starts[0] // self.size + lanes
        mask = LateMask(starts[1] + lanes, self.tensor, offsets[lanes]) if self.is_late else None
        self.buffer.staged.append(Staged(self.order, self.size, *places, self.op, mask))
        return walks

    def discarded(self) -> list[Walk]:
        """A place in the staging area that the host does not look at."""
        return [(self.buffer.take(n) // WORD, ((n // WORD, 1),)) for n in self.padded_sizes]


class Move(NamedTuple):
    """One tile of an access. It has no `walk` if it must be staged."""

    site: Site
    corner: Sequence[int]
    walk: Walk | None


class Pieces:
    """`moves` has those of each piece, in the order in which a core makes them.

    They are of all programs from `first` on, or of one wave.
    """

    def __init__(
        self, program: Program, grid: Sequence[int], tracer: Tracer, shim: TileLimits, first: int
    ) -> None:
        self.program, self.limits = program, shim
        self.inputs, self.outputs = Buffer(), Buffer()
        self.stored: set[str] = set()
        self.moves: list[list[Move]] = []
        numbers, tiling = range(first, math.prod(grid)), program.tiling
        places = ((n % grid[0], n // grid[0] % grid[1], n // grid[0] // grid[1]) for n in numbers)
        if program.kernel.is_ordered:
            traces = first_wave(tracer, places)
        else:
            traces = [*map(tracer.trace, places)]
        self._place_regions(traces)
        self.inputs.take(max(ring.packet for ring in program.layout.rings.values()))  # To read on.
        corners = list(itertools.product(*(range(0, a.size, tiling[a]) for a in program.cuts)))
        self.programs, self.first = numbers[: len(traces)], first * len(corners)
        for number, trace in enumerate(traces):
            sites = self._sites(number, trace)
            for corner in corners:
                tiles = self._tiles(trace, sites, dict(zip(program.cuts, corner, strict=True)))
                self.moves.append([Move(site, at, site.walk(at)) for site, at in tiles])

    def _place_regions(self, traces: list[list[Access | Sum]]) -> None:
        reached: dict[tuple[bool, int], list[tuple[int, int, int]]] = {}
        for access in itertools.chain.from_iterable(map(_accesses, traces)):
            tensor, (low, high) = access.tensor, _bounds(access)
            size, storage = BYTES[access.op.operands[0].element], tensor.storage
            low, high = (min(max(n, storage.start), storage.stop) for n in (low, high + 1))
            reach = tensor.start + low * size, tensor.start + high * size, size
            reached.setdefault((access.op.name == "tt.store", tensor.region), []).append(reach)
        for (is_stored, region), reaches in reached.items():
            lows, highs, sizes = zip(*reaches, strict=True)
            low, high = min(lows) - min(lows) % max(sizes), max(highs)
            buffer = self.outputs if is_stored else self.inputs
            buffer.regions[region] = Window(buffer.take(high - low), low, high)

    def _sites(self, program: int, trace: list[Access | Sum]) -> dict[Access, Site]:
        sites, stores = {}, list[Site]()
        for n, access in enumerate(_accesses(trace)):
            site = sites[access] = Site(access, self, (program, n))
            for earlier in filter(site.may_meet, stores):
                if site.channel == STORES:
                    # The host scatters last, and in the program's order.
                    site.dims = None
                elif np.isin(site.bytes_touched(), earlier.bytes_touched()).any():
                    raise DesignError(
                        "this loads what the same program has stored, but on the NPU loads see"
                        " the tensors as they were at the launch",
                        site.op.location,
                        notes=(Note("the store is here", earlier.op.location),),
                        help="keep the value in a variable, or use two kernels",
                    )
            if site.channel == STORES:
                stores.append(site)
                self.stored.update([site.tensor.name] if site.storage else [])
        return sites

    def _tiles(
        self, events: Sequence[Access | Sum], sites: dict[Access, Site], at: dict[Axis, int]
    ) -> Iterator[tuple[Site, list[int]]]:
        for event in events:
            if isinstance(event, Sum):
                axis = self.program.kernel.swept[event.op]
                for start in range(0, axis.size, self.program.tiling[axis]):
                    yield from self._tiles(event.loads, sites, {**at, axis: start})
                continue
            site = sites[event]
            if site.channel != STORES or not any(at[a] for a in at if a not in site.axes):
                yield site, [at.get(axis, 0) for axis in site.axes]


def _accesses(events: Sequence[Access | Sum]) -> Iterator[Access]:
    for event in events:
        yield from event.loads if isinstance(event, Sum) else [event]
