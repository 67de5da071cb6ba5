"""Plans the DMA transfers that feed each core its loads and take its stores, in its own order.

The device sees two buffers: one is only read and the other only written. Each holds copies of the
tensors, and then a staging area. A tile that the shim DMA cannot address, or of which only a part
is to be moved, lies packed in that area, and the host gathers or scatters it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tilewright.diagnostics import DesignError, Diagnostic, Note
from tilewright.target.device import TileLimits
from tilewright.triton.addresses import Access, Affine, Array, Sum, Tracer, dense
from tilewright.triton.axes import Axis
from tilewright.triton.core_source import STORES, WORD, Program
from tilewright.triton.ttir import BYTES, Op, Value

Dims = tuple[tuple[int, int], ...]  # Sizes and strides in words, outermost first.


class Placement(NamedTuple):
    """Where a tensor lies. Tensors that overlap in the host's memory share a region."""

    name: str
    region: int
    start: int  # Bytes from the start of the region.
    length: int  # Elements from its first to its last.


class Staged(NamedTuple):
    """Elements that the host moves. The indices count elements of `size` bytes in a buffer."""

    order: tuple[int, int]
    size: int
    in_tensor: Array
    in_staging: Array


@dataclass
class Buffer:
    regions: dict[int, int] = field(default_factory=dict)  # Where each starts.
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
        self.start = self.buffer.regions.get(self.tensor.region, 0) + self.tensor.start
        self.dims: Dims | None = None
        if isinstance(self.offsets, Affine):
            self.low, self.high = self.offsets.bounds(self.shape)
            self.dims = self._in_words(self.offsets.strides)
        else:
            self.low, self.high = int(self.offsets.min()), int(self.offsets.max())
        if self.dims and not descriptor_dims(self.dims, plan.limits):
            self.dims = None
        self.inside = self.low >= 0 and self.high < self.tensor.length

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
    """`cores` holds each core's transfers, and `shares` its first piece and number of pieces."""

    def __init__(
        self, program: Program, placements: Mapping[Value, Placement], cores: int, shim: TileLimits
    ) -> None:
        self.program, self.placements, self.limits = program, placements, shim
        self.inputs, self.outputs = Buffer(), Buffer()
        self.warnings: dict[Op, Diagnostic] = {}
        tracer, tiling = Tracer(program.kernel, program.settings), program.tiling
        places = itertools.product(*map(range, reversed(program.settings.grid)))
        traces = [tracer.trace(place[::-1]) for place in places]
        self._place_regions(traces)
        corners = list(itertools.product(*(range(0, a.size, tiling[a]) for a in program.cuts)))
        pieces = len(traces) * len(corners)
        share = -(-pieces // cores)
        self.shares = [(first, min(share, pieces - first)) for first in range(0, pieces, share)]
        self.cores: list[list[Transfer]] = [[] for _ in self.shares]
        self._latest: dict[tuple[int, int], Transfer] = {}
        for number, trace in enumerate(traces):
            sites = self._sites(number, trace)
            for piece, corner in enumerate(corners, number * len(corners)):
                origin = dict(zip(program.cuts, corner, strict=True))
                for site, at in self._tiles(trace, sites, origin):
                    self._add(piece // share, site, *self._walk(site, at))
        self.cores = [_nested(transfers, shim) for transfers in self.cores]

    def _place_regions(self, traces: list[list[Access | Sum]]) -> None:
        ends: dict[int, int] = {}
        for value, tensor in self.placements.items():
            end = tensor.start + tensor.length * BYTES.get(value.element, 0)
            ends[tensor.region] = max(end, ends.get(tensor.region, 0))
        for access in itertools.chain.from_iterable(map(_accesses, traces)):
            buffer = self.outputs if access.op.name == "tt.store" else self.inputs
            region = self.placements[access.pointer.argument].region
            if region not in buffer.regions:
                buffer.regions[region] = buffer.take(ends[region])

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
        return sites

    def _tiles(
        self, events: Sequence[Access | Sum], sites: dict[Access, _Site], at: dict[Axis, int]
    ) -> Iterator[tuple[_Site, list[int]]]:
        for event in events:
            if isinstance(event, Sum):
                axis = self.program.kernel.of(event.op.operands[0])[1]
                for start in range(0, axis.size, self.program.tiling[axis]):
                    yield from self._tiles(event.loads, sites, {**at, axis: start})
                continue
            site = sites[event]
            if site.channel != STORES or not any(at[a] for a in at if a not in site.axes):
                yield site, [at.get(axis, 0) for axis in site.axes]

    def _walk(self, site: _Site, corner: list[int]) -> tuple[int, Dims]:
        offsets = site.offsets
        if isinstance(offsets, Affine):
            moved = sum(map(int.__mul__, offsets.strides, corner))
            offsets = Affine(offsets.base + moved, offsets.strides)
            start = site.start + offsets.base * site.size
            if site.dims and start % WORD == 0 and self._is_whole(site, offsets, corner):
                return start // WORD, site.dims
            return self._stage(site, corner, np.broadcast_to(dense(offsets, site.tile), site.tile))
        return self._stage(site, corner, site.cut(offsets, corner))

    def _is_whole(self, site: _Site, offsets: Affine, corner: list[int]) -> bool:
        """A load may bring elements that are masked off, since the core replaces them."""
        if not site.inside:
            low, high = offsets.bounds(site.tile)
            if low < 0 or high >= site.tensor.length:
                return False
        if site.channel != STORES or site.mask is None:
            return True
        return bool(site.cut(site.mask, corner).all())

    def _stage(self, site: _Site, corner: list[int], offsets: Array) -> tuple[int, Dims]:
        offsets = offsets.ravel()
        wanted = np.ones(offsets.size, bool)
        if site.mask is not None:
            wanted = site.cut(site.mask, corner).ravel()
        inside = (offsets >= 0) & (offsets < site.tensor.length)
        if (strays := offsets[wanted & ~inside]).size:
            self._stray(site, int(strays[0]))
        lanes = np.flatnonzero(wanted & inside)
        size = max(WORD, offsets.size * site.size)
        start = site.buffer.take(size, max(WORD, site.size))
        places = site.start // site.size + offsets[lanes], start // site.size + lanes
        site.buffer.staged.append(Staged(site.order, site.size, *places))
        return start // WORD, ((size // WORD, 1),)

    def _stray(self, site: _Site, element: int) -> None:
        where = f"element {element} of '{site.tensor.name}', which has {site.tensor.length}"
        if site.channel == STORES:
            raise site.op.refusal(f"this stores to {where}", help="give the store a mask")
        if site.op not in self.warnings:
            self.warnings[site.op] = Diagnostic(
                f"this loads {where}; such elements read as zero",
                site.op.location,
                help="give the load a mask",
                severity="warning",
            )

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
