"""What each ObjectFifo needs: pools of objects, their locks, and the DMA channels between them.

A *pool* is a ring of objects with two semaphores: the producer lock counts the empty objects and
the consumer lock the full ones. Neighbouring cores share one pool; otherwise each end has its
own, and DMAs copy between them. A link makes the ends that meet on its tile one pool. For a join
or a split its objects are cut into *segments*, each with a pair of locks of its own.

An object that is sent `repeat` times is worth that many counts of a lock: whoever fills it takes
and gives them all at once, and each sending takes and gives one.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType
from xdsl.ir import SSAValue

from tilewright import limits
from tilewright.ir import error, note
from tilewright.ir.builder import children, descendants
from tilewright.ir.chains import channels_of
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import Dim, FifoPort
from tilewright.ir.types import byte_size, element_count
from tilewright.target import Device, Direction, Tile, TileKind
from tilewright.target.device import NEIGHBOUR_CHANNELS


class Segment(NamedTuple):
    offset: int
    length: int


@dataclass(eq=False)
class Pool:
    name: str
    fifo: aie.ObjectFifoOp
    tile: Tile
    type: MemRefType
    depth: int
    segments: tuple[Segment, ...]
    contents: tuple[DenseIntOrFPElementsAttr, ...] = ()
    repeat: int = 1
    locked: bool = True
    external: tuple[SSAValue, ...] = ()  # A shim's objects are the user's own buffers.
    homes: list[Tile] = field(default_factory=list)  # Where each object lies.

    @property
    def borrows(self) -> bool:
        return any(home != self.tile for home in self.homes)


@dataclass(eq=False)
class End:
    """One end of a FIFO: 0 is the producer, and the consumers count from 1."""

    fifo: aie.ObjectFifoOp
    index: int
    tile: Tile
    pool: Pool | None = None  # None at a core's stream port.
    segments: tuple[int, ...] = (0,)
    channel: int | None = None

    @property
    def direction(self) -> Direction:
        return Direction.S2MM if self.index else Direction.MM2S

    @property
    def is_stream(self) -> bool:
        return self.fifo.aie_stream in (2, int(self.index > 0))

    @property
    def type(self) -> MemRefType:
        return (self.fifo.consumerElemType if self.index else None) or self.fifo.elemType

    @property
    def dims(self) -> tuple[Dim, ...]:
        fifo = self.fifo
        return fifo.dims_from_stream(self.index - 1) if self.index else fifo.dimensionsToStream

    @property
    def name(self) -> str:
        if not self.index:
            return self.fifo.sym_name
        number = f"_{self.index - 1}" if len(self.fifo.consumerTiles) > 1 else ""
        return f"{self.fifo.sym_name}{number}_cons"

    @property
    def descriptors(self) -> int:
        """At most how many its channel's chain has."""
        pool = self.pool
        return pool.depth * len(self.segments) * (1 if self.index else pool.repeat) if pool else 0

    @property
    def pinned_channel(self) -> int | None:
        if not self.index:
            return self.fifo.prod_dma_channel
        pins = (self.fifo.cons_dma_channels or ())[self.index - 1 : self.index]
        return pins[0] if pins and pins[0] >= 0 else None


@dataclass(eq=False)
class Fifo:
    op: aie.ObjectFifoOp
    ends: list[End]
    shared: bool = False
    link: aie.ObjectFifoLinkOp | None = None

    def end_on(self, tile: Tile, port: FifoPort) -> End:
        ends = self.ends[1:] if port is FifoPort.Consume else self.ends[:1]
        return next(end for end in ends if end.tile == tile)


@dataclass
class Plan:
    fifos: dict[str, Fifo]
    pools: list[Pool]

    def dma_ends(self) -> list[End]:
        moved = (fifo for fifo in self.fifos.values() if not fifo.shared)
        return [end for fifo in moved for end in fifo.ends if not end.is_stream]


def could_share_memory(op: aie.ObjectFifoOp) -> bool:
    """Whether the FIFO would need no DMA between neighbouring tiles."""
    transformed = op.dimensionsToStream or any(op.dimensionsFromStreamPerConsumer)
    special = op.via_DMA or op.repeat_count or op.aie_stream is not None or op.consumerElemType
    return len(op.consumerTiles) == 1 and not transformed and not special


def plan_fifos(device: aie.DeviceOp) -> Plan:
    planner = _Planner(device)
    for link in children(device, aie.ObjectFifoLinkOp):
        planner.note_link(link)
    for fifo in planner.fifos.values():
        planner.make_pools(fifo)
    for link in children(device, aie.ObjectFifoLinkOp):
        planner.merge_pools(link)
    ends = (end for fifo in planner.fifos.values() for end in fifo.ends)
    plan = Plan(planner.fifos, list(dict.fromkeys(end.pool for end in ends if end.pool)))
    _house_objects(plan.pools, device)
    _choose_channels(plan, device)
    return plan


class _Planner:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.target = device.target
        self.fifos: dict[str, Fifo] = {}
        for op in children(device, aie.ObjectFifoOp):
            tiles = (aie.position_of(tile, op) for tile in op.operands)
            self.fifos[op.sym_name] = Fifo(op, [End(op, n, tile) for n, tile in enumerate(tiles)])
        self.delegates: dict[str, aie.ObjectFifoAllocateOp] = {}
        for allocate in children(device, aie.ObjectFifoAllocateOp):
            if self.delegates.setdefault(allocate.objFifo_name, allocate) is not allocate:
                fifo = self.fifos[allocate.objFifo_name].op
                raise error(fifo, f"'{fifo.sym_name}' is given a place for its objects twice")
        self.external = {
            (op.objFifo_name, aie.position_of(op.tile)): op.externalBuffers
            for op in children(device, aie.ObjectFifoRegisterExternalBuffersOp)
        }
        self.most_held: dict[tuple[str, Tile], int] = defaultdict(int)
        for core in children(device, aie.CoreOp):
            for acquire in descendants(core, aie.ObjectFifoAcquireOp):
                key = acquire.objFifo_name, core.position
                self.most_held[key] = max(self.most_held[key], acquire.size)

    def note_link(self, link: aie.ObjectFifoLinkOp) -> None:
        for name in (*link.fifoIns, *link.fifoOuts):
            self.fifos[name].link = link

    def _common_memory(self, fifo: Fifo) -> Tile | None:
        """The tile whose memory both ends use in place of DMAs, if there is one."""
        if not could_share_memory(fifo.op):
            return None
        producer, consumer = (end.tile for end in fifo.ends)
        delegate = self.delegates.get(fifo.op.sym_name)
        choices = [aie.position_of(delegate.delegateTile)] if delegate else [producer, consumer]
        reached = [
            choice
            for choice in choices
            if choice.row and all(self.target.shares_memory(end.tile, choice) for end in fifo.ends)
        ]
        if delegate and not reached:
            message = f"not both ends of '{fifo.op.sym_name}' can reach the memory of {choices[0]}"
            raise error(delegate, message, help="choose a tile next to, or one of, both ends")
        if fifo.link and not (delegate and self._only_forwards(fifo.link)):
            return None
        return reached[0] if reached else None

    def _only_forwards(self, link: aie.ObjectFifoLinkOp) -> bool:
        types = [self.fifos[name].op.elemType for name in (*link.fifoIns, *link.fifoOuts)]
        return len(types) == 2 and types[0] == types[1]

    def _depth(self, end: End) -> int:
        """Unless each end's depth is given, a core gets what it holds at once and one more."""
        op = end.fifo
        if not isinstance(op.elemNumber, int) or (op.initValues and not end.index):
            return op.depth(end.index)
        held = self.most_held[op.sym_name, end.tile]
        if not held or not op.elemNumber or held == op.elemNumber == 1:
            return op.elemNumber
        return held + 1

    def _pool(self, end: End, tile: Tile, depth: int) -> Pool:
        op = end.fifo
        if (most := max(depth, op.repeat_count or 0)) > limits.FIFO_OBJECTS:
            message = f"'{op.sym_name}' would hold or repeat {most} objects"
            raise error(op, f"{message}, far more than a lock can count")
        whole = Segment(0, element_count(end.type) or 0)
        pool = Pool(end.name, op, tile, end.type, depth, (whole,))
        pool.locked = not op.disable_synchronization
        if not end.index:
            pool.contents, pool.repeat = op.initValues or (), op.repeat_count or 1
            # Constants that are sent again and again are never refilled, so nothing need wait.
            if pool.contents and (op.iter_count or 1) > 1 and not self.fifos[op.sym_name].link:
                pool.locked = False
        if tile.row == 0:
            pool.external = self.external.get((op.sym_name, tile), ())
            pool.depth = len(pool.external)
        return pool

    def make_pools(self, fifo: Fifo) -> None:
        common = self._common_memory(fifo)
        fifo.shared = common is not None
        for end in fifo.ends:
            if common is not None:
                end.pool = fifo.ends[0].pool or self._pool(end, common, fifo.op.depth())
            elif not end.is_stream:
                end.pool = self._pool(end, end.tile, self._depth(end))

    def merge_pools(self, link: aie.ObjectFifoLinkOp) -> None:
        outs = [self.fifos[name].ends[0] for name in link.fifoOuts]
        ins = [self.fifos[name].end_on(outs[0].tile, FifoPort.Consume) for name in link.fifoIns]
        owner = self._owner(ins, outs)
        pool = owner.pool
        if pool is None or any(end.pool is None for end in ins + outs) or not pool.tile.row:
            raise error(link, "a link needs memory on its tile, so not a shim or a stream port")
        pool.repeat = max(end.fifo.repeat_count or 1 for end in outs)
        parts = ins if len(ins) > 1 else outs
        if len(parts) > 1:
            starts = link.src_offsets or link.dst_offsets
            stops = (*starts[1:], pool.segments[0].length)
            pool.segments = tuple(Segment(a, b - a) for a, b in zip(starts, stops, strict=True))
            if any(segment.length <= 0 for segment in pool.segments):
                raise error(link, f"the offsets must rise, and stay below {stops[-1]} elements")
            owner.segments = tuple(range(len(parts)))
            for position, end in enumerate(parts):
                end.segments = (position,)
        for end in ins + outs:
            fifo = self.fifos[end.fifo.sym_name]
            for sharer in fifo.ends if fifo.shared else [end]:
                sharer.pool = pool

    def _owner(self, ins: list[End], outs: list[End]) -> End:
        """The end whose objects the others of a link use: the one that has the whole object."""
        if len(ins) > 1 or len(outs) > 1:
            return outs[0] if len(ins) > 1 else ins[0]
        arriving, leaving = ins[0], outs[0]
        for end in (arriving, leaving):
            if self.fifos[end.fifo.sym_name].shared:
                return end
        larger = (element_count(leaving.type) or 0) > (element_count(arriving.type) or 0)
        padded = leaving.fifo.padDimensions is not None
        return leaving if leaving.fifo.initValues or (larger and not padded) else arriving


def _house_objects(pools: list[Pool], device: aie.DeviceOp) -> None:
    """Objects that overflow a memory tile go to the emptier neighbour that has room."""
    target = device.target
    used: Counter[Tile] = Counter()
    for buffer in children(device, aie.BufferOp):
        used[buffer.position] += byte_size(buffer.result.type)
    for pool in sorted(pools, key=lambda pool: -byte_size(pool.type)):
        size, room = byte_size(pool.type), target.limits(pool.tile).memory_size
        neighbours = target.windows(pool.tile) if target.kind(pool.tile) is TileKind.MEMORY else ()
        for _ in range(pool.depth if pool.tile.row else 0):
            choices = [pool.tile, *sorted(filter(None, neighbours), key=used.__getitem__)]
            home = next((tile for tile in choices if used[tile] + size <= room), pool.tile)
            used[home] += size
            pool.homes.append(home)


def channels_in_use(device: aie.DeviceOp) -> set[tuple[Tile, Direction, int]]:
    """The DMA channels that the design programs, names or connects by itself."""
    taken = {
        (program.position, channel.direction, channel.index)
        for program in children(device, aie.TileDMA)
        for channel in channels_of(program)
    }
    for op in children(device, aie.ShimDMAAllocationOp):
        taken.add((aie.position_of(op.tile), op.channel_dir, op.channel_index))
    for flow in children(device, aie.FlowOp):
        if flow.source_bundle == "DMA":
            taken.add((aie.position_of(flow.source), Direction.MM2S, flow.source_channel))
        if flow.dest_bundle == "DMA":
            taken.add((aie.position_of(flow.dest), Direction.S2MM, flow.dest_channel))
    for packets in children(device, aie.PacketFlowOp):
        for port in children(packets, aie.PortOp):
            if port.bundle == "DMA" and not packets.priority_route:
                direction = Direction(isinstance(port, aie.PacketSourceOp))
                taken.add((port.position, direction, port.channel))
    return taken


def _choose_channels(plan: Plan, device: aie.DeviceOp) -> None:
    """Pinned channels come first, then those that must reach a neighbour's memory."""
    taken = channels_in_use(device)
    ends = plan.dma_ends()
    load: Counter[tuple[Tile, range]] = Counter()
    for end in sorted(ends, key=lambda e: (e.pinned_channel is None, not _reaches_out(e))):
        count = device.target.limits(end.tile).channels
        choices = range(min(count, NEIGHBOUR_CHANNELS) if _reaches_out(end) else count)
        if (pin := end.pinned_channel) is not None:
            if pin not in choices or (end.tile, end.direction, pin) in taken:
                channel = f"{end.direction.name} channel {pin} of tile {end.tile}"
                raise error(
                    end.fifo, f"'{end.fifo.sym_name}' cannot have {channel}: it is taken or absent"
                )
            choices = range(pin, pin + 1)
        free = [n for n in choices if (end.tile, end.direction, n) not in taken]
        if not free:
            raise _out_of_channels(end, ends, len(choices), device.target)
        # A memory tile's odd and even channels each have half of its descriptors.
        halves = {n: device.target.descriptors_for(end.tile, n) for n in free}
        roomy = (n for n in free if load[end.tile, halves[n]] + end.descriptors <= len(halves[n]))
        end.channel = next(roomy, free[0])
        load[end.tile, halves[end.channel]] += end.descriptors
        taken.add((end.tile, end.direction, end.channel))
    _claim_stream_ports(plan)


def _reaches_out(end: End) -> bool:
    return end.pool is not None and (end.pool.borrows or end.pool.tile != end.tile)


def _tile_op(end: End) -> aie.AnyTile:
    return aie.tile_op((end.fifo.producerTile, *end.fifo.consumerTiles)[end.index])


def _out_of_channels(end: End, ends: list[End], count: int, target: Device) -> Exception:
    way = "out of" if end.direction is Direction.MM2S else "into"
    rivals = [e.fifo for e in ends if (e.tile, e.direction) == (end.tile, end.direction)]
    return error(
        _tile_op(end),
        f"tile {end.tile} has {count} DMA channels {way} its memory, "
        f"and none is left for '{end.fifo.sym_name}'",
        *(note(fifo, f"'{fifo.sym_name}' needs one") for fifo in rivals),
        help="combine FIFOs with join or split, or move one to another tile"
        + ("; neighbouring cores need no DMA" if target.kind(end.tile) is TileKind.CORE else ""),
    )


def _claim_stream_ports(plan: Plan) -> None:
    taken = set()
    for end in (end for fifo in plan.fifos.values() for end in fifo.ends if end.is_stream):
        end.channel = end.fifo.aie_stream_port
        if end.pinned_channel is not None:
            raise error(end.fifo, "a FIFO end that is a stream port has no DMA channel to pin")
        if (port := (end.tile, end.direction, end.channel)) in taken:
            raise error(_tile_op(end), f"two FIFOs use one stream port of the core on {end.tile}")
        taken.add(port)
