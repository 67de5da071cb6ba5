"""Plans the DMA transfers that feed each core its loads and take its stores, in its own order.

The device sees two buffers: one is only read and the other only written. Each holds the parts of
the tensors that it needs, and then a staging area. A tile that the shim DMA cannot address, or of
which only a part is to be moved, lies packed in that area, and the host gathers or scatters it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tilewright.diagnostics import DesignError, Note
from tilewright.target.device import TileLimits
from tilewright.triton.addresses import Access, Affine, Array, Placement, Sum, Tracer, dense
from tilewright.triton.axes import Axis
from tilewright.triton.core_source import STORES, Program
from tilewright.triton.core_writer import WORD
from tilewright.triton.normalise import ATOMIC
from tilewright.triton.ttir import BYTES, Op, Value

Dims = tuple[tuple[int, int], ...]  # Sizes and strides in words, outermost first.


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

    def take(self, size: int, alignment: int = 8) -> int:
        start = -(-self.size // alignment) * alignment
        self.size = start + -(-size // WORD) * WORD
        return start


@dataclass
class Transfer:
    """`count` tiles, each `step` words after the last."""

    op: Op
    channel: int
    offset: int
    tile: Dims
    count: int = 1
    step: int = 0

    @property
    def dims(self) -> Dims:
        return _simplified(((self.count, self.step), *self.tile))

    def absorb(self, offset: int, tile: Dims, limits: TileLimits) -> bool:
        """Takes on a further tile, if one descriptor can still do all."""
        step = self.step if self.count > 1 else offset - self.offset
        if tile != self.tile or offset != self.offset + self.count * step:
            return False
        if not descriptor_dims(_simplified(((self.count + 1, step), *tile)), limits):
            return False
        self.count, self.step = self.count + 1, step
        return True


def _simplified(dims: Dims) -> Dims:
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


def _bounds(access: Access) -> tuple[int, int]:
    offsets = access.pointer.offsets
    if isinstance(offsets, Affine):
        return offsets.bounds(access.op.operands[0].shape)
    return int(offsets.min()), int(offsets.max())


class _Site:
    """An access, made ready to be cut into tiles."""

    def __init__(self, access: Access, plan: Plan, order: tuple[int, int]) -> None:
        self.op, self.mask, self.order = access.op, access.mask, order
        pointers = access.op.operands[0]
        self.offsets, self.shape = access.pointer.offsets, pointers.shape
        self.size = BYTES[pointers.element]
        self.axes = plan.program.kernel.of(pointers)
        self.tile = plan.program.kernel.tile(pointers, plan.program.tiling)
        self.tensor = plan.placements[access.pointer.argument]
        self.channel = plan.program.channels[access.op]
        self.buffer = plan.outputs if self.channel == STORES else plan.inputs
        window = self.buffer.regions[self.tensor.region]
        self.start = window.start - window.low + self.tensor.start
        self.is_late = self.op in plan.program.kernel.steering.late_stores
        self.dims: Dims | None = None
        self.low, self.high = _bounds(access)
        if isinstance(self.offsets, Affine) and not (self.is_late or ATOMIC in self.op.properties):
            self.dims = self._in_words(self.offsets.strides)
        if self.dims and not descriptor_dims(self.dims, plan.limits):
            self.dims = None
        self.inside = self.low in self.tensor.storage and self.high in self.tensor.storage

    def _in_words(self, strides: Sequence[int]) -> Dims | None:
        steps = (stride * self.size for stride in strides)
        *outer, (run, step) = _simplified((*zip(self.tile, steps, strict=True), (self.size, 1)))
        if step != 1 or run % WORD or any(stride % WORD for _, stride in outer):
            return None
        return _simplified((*((size, stride // WORD) for size, stride in outer), (run // WORD, 1)))

    def bytes_touched(self) -> Array:
        """Counted from the start of the region."""
        offsets = np.broadcast_to(dense(self.offsets, self.shape), self.shape)
        used = offsets if self.mask is None else offsets[np.broadcast_to(self.mask, self.shape)]
        firsts = self.tensor.start + used.reshape(-1, 1) * self.size
        return np.asarray(firsts + np.arange(self.size))

    def may_meet(self, other: _Site) -> bool:
        (a, b), (c, d) = (
            (s.tensor.start + s.low * s.size, s.tensor.start + (s.high + 1) * s.size)
            for s in (self, other)
        )
        return self.tensor.region == other.tensor.region and a < d and c < b

    def cut(self, array: Array, corner: Sequence[int]) -> Array:
        window = tuple(slice(at, at + size) for at, size in zip(corner, self.tile, strict=True))
        return np.asarray(np.broadcast_to(array, self.shape)[window])


class Plan:
    """`cores` holds each core's transfers, `shares` its first piece and number of pieces, and
    `parameters` the place in the inputs from which it gets these and the kernel's scalars."""

    def __init__(
        self,
        program: Program,
        grid: Sequence[int],
        arguments: Mapping[Value, Placement | int],
        cores: int,
        shim: TileLimits,
    ) -> None:
        self.program, self.limits = program, shim
        self.placements = {v: given for v, given in arguments.items() if not isinstance(given, int)}
        self.inputs, self.outputs = Buffer(), Buffer()
        self.stored: set[str] = set()
        tracer, tiling = Tracer(program.kernel, grid, arguments), program.tiling
        places = itertools.product(*map(range, reversed(grid)))
        traces = [tracer.trace(place[::-1]) for place in places]
        self._place_regions(traces)
        corners = list(itertools.product(*(range(0, a.size, tiling[a]) for a in program.cuts)))
        pieces = len(traces) * len(corners)
        share = -(-pieces // cores)
        self.shares = [(first, min(share, pieces - first)) for first in range(0, pieces, share)]
        self.parameters = [self.inputs.take(program.parameter_bytes) for _ in self.shares]
        fields = ((program.parameter_bytes // WORD, 1),)
        self.cores = [
            [Transfer(program.kernel.function, 0, at // WORD, fields)] for at in self.parameters
        ]
        self._latest: dict[tuple[int, int], Transfer] = {}
        for number, trace in enumerate(traces):
            sites = self._sites(number, trace)
            for piece, corner in enumerate(corners, number * len(corners)):
                origin = dict(zip(program.cuts, corner, strict=True))
                for site, at in self._tiles(trace, sites, origin):
                    for offset, tile in self._walk(site, at):
                        self._add(piece // share, site, offset, tile)
        self.cores = [_nested(transfers, shim) for transfers in self.cores]

    def _place_regions(self, traces: list[list[Access | Sum]]) -> None:
        reached: dict[tuple[bool, int], list[tuple[int, int, int]]] = {}
        for access in itertools.chain.from_iterable(map(_accesses, traces)):
            tensor, (low, high) = self.placements[access.pointer.argument], _bounds(access)
            size, storage = BYTES[access.op.operands[0].element], tensor.storage
            low, high = (min(max(n, storage.start), storage.stop) for n in (low, high + 1))
            reach = tensor.start + low * size, tensor.start + high * size, size
            reached.setdefault((access.op.name == "tt.store", tensor.region), []).append(reach)
        for (is_stored, region), reaches in reached.items():
            lows, highs, sizes = zip(*reaches, strict=True)
            low, high = min(lows) - min(lows) % max(sizes), max(highs)
            buffer = self.outputs if is_stored else self.inputs
            buffer.regions[region] = Window(buffer.take(high - low), low, high)

    def _sites(self, program: int, trace: list[Access | Sum]) -> dict[Access, _Site]:
        sites, stores = {}, list[_Site]()
        for n, access in enumerate(_accesses(trace)):
            site = sites[access] = _Site(access, self, (program, n))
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
                self.stored.add(site.tensor.name)
        return sites

    def _tiles(
        self, events: Sequence[Access | Sum], sites: dict[Access, _Site], at: dict[Axis, int]
    ) -> Iterator[tuple[_Site, list[int]]]:
        for event in events:
            if isinstance(event, Sum):
                axis = self.program.kernel.swept[event.op]
                for start in range(0, axis.size, self.program.tiling[axis]):
                    yield from self._tiles(event.loads, sites, {**at, axis: start})
                continue
            site = sites[event]
            if site.channel != STORES or not any(at[a] for a in at if a not in site.axes):
                yield site, [at.get(axis, 0) for axis in site.axes]

    def _walk(self, site: _Site, corner: list[int]) -> list[tuple[int, Dims]]:
        offsets = site.offsets
        if isinstance(offsets, Affine):
            moved = sum(map(int.__mul__, offsets.strides, corner))
            offsets = Affine(offsets.base + moved, offsets.strides)
            start = site.start + offsets.base * site.size
            if site.dims and start % WORD == 0 and self._is_whole(site, offsets, corner):
                return [(start // WORD, site.dims)]
            return self._stage(site, corner, np.broadcast_to(dense(offsets, site.tile), site.tile))
        return self._stage(site, corner, site.cut(offsets, corner))

    def _is_whole(self, site: _Site, offsets: Affine, corner: list[int]) -> bool:
        """A load may bring elements that are masked off, if the core replaces them."""
        if not site.inside:
            low, high = offsets.bounds(site.tile)
            if low not in site.tensor.storage or high not in site.tensor.storage:
                return False
        is_zeroed = site.op in self.program.kernel.steering.zeroed_loads
        if site.mask is None or not (site.channel == STORES or is_zeroed):
            return True
        return bool(site.cut(site.mask, corner).all())

    def _stage(self, site: _Site, corner: list[int], offsets: Array) -> list[tuple[int, Dims]]:
        offsets = offsets.ravel()
        wanted = np.ones(offsets.size, bool)
        if site.mask is not None:
            wanted = site.cut(site.mask, corner).ravel()
        inside = site.tensor.holds(offsets)
        if not site.is_late and (strays := offsets[wanted & ~inside]).size:
            raise site.tensor.overrun(site.op, int(strays[0]))
        lanes = np.flatnonzero(wanted)
        sizes = [max(WORD, offsets.size * size) for size in (site.size, 1)[: 1 + site.is_late]]
        starts = [site.buffer.take(size, max(WORD, site.size)) for size in sizes]
        places = site.start // site.size + offsets[lanes], starts[0] // site.size + lanes
        mask = LateMask(starts[1] + lanes, site.tensor, offsets[lanes]) if site.is_late else None
        site.buffer.staged.append(Staged(site.order, site.size, *places, site.op, mask))
        return [(at // WORD, ((size // WORD, 1),)) for at, size in zip(starts, sizes, strict=True)]

    def _add(self, core: int, site: _Site, offset: int, tile: Dims) -> None:
        last = self._latest.get((core, site.channel))
        if last and last.absorb(offset, tile, self.limits):
            return
        self._latest[core, site.channel] = Transfer(site.op, site.channel, offset, tile)
        self.cores[core].append(self._latest[core, site.channel])


def _nested(transfers: list[Transfer], limits: TileLimits) -> list[Transfer]:
    """Makes a channel's like transfers the tiles of larger ones, for as long as that saves any."""
    latest: dict[int, Transfer] = {}
    merged = []
    for one in transfers:
        last = latest.get(one.channel)
        if not (last and last.absorb(one.offset, one.dims, limits)):
            latest[one.channel] = Transfer(one.op, one.channel, one.offset, one.dims)
            merged.append(latest[one.channel])
    return merged if len(merged) == len(transfers) else _nested(merged, limits)


def _accesses(events: Sequence[Access | Sum]) -> Iterator[Access]:
    for event in events:
        yield from event.loads if isinstance(event, Sum) else [event]


def words(dims: Dims) -> int:
    return math.prod(size for size, _ in dims)
