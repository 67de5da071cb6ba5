"""Pools, endpoints and routes that a design spells out, as buffers, locks, chains and flows."""

from __future__ import annotations

import itertools
import math

from xdsl.dialects import memref
from xdsl.ir import Block, Operation, SSAValue

from tilewright.ir import error, note
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, erase
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import ANY_PACKET_ID, FifoPort, LockAction, Packet
from tilewright.passes.objectfifo.accesses import Ring, Storage, lower_accesses
from tilewright.passes.objectfifo.channels import Programs
from tilewright.passes.objectfifo.plan import channels_in_use
from tilewright.passes.tiles import Tiles
from tilewright.target import Bundle, Direction, TileKind
from tilewright.target.device import NEIGHBOUR_CHANNELS
from tilewright.target.ports import MAX_PACKET_ID

_StreamEnd = aie.DMAEndpointOp | aie.RouteEndpointOp
_DECLARATIONS = aie.PoolOp | aie.PoolEndpoint | aie.RouteEndpointOp | aie.RouteOp


def lower_pools(device: aie.DeviceOp) -> dict[str, str]:
    """Returns, for each name by which a sequence may call a shim's end, its allocation."""
    declared = [op for op in children(device, Operation) if isinstance(op, _DECLARATIONS)]
    if not declared:
        return {}
    emitter = _Emitter(device)
    for pool in children(device, aie.PoolOp):
        emitter.emit_pool(pool)
    emitter.emit_streams([op for op in declared if isinstance(op, _StreamEnd)])
    for core in children(device, aie.CoreOp):
        emitter.emit_core(core)
    for op in declared:
        erase(op)
    return emitter.shim_names


def _directions(device: aie.DeviceOp) -> dict[str, Direction]:
    routes: dict[str, aie.RouteOp] = {}
    for route in children(device, aie.RouteOp):
        for name in (route.source, *route.destinations):
            if name in routes:
                raise error(route, f"'{name}' is routed twice", note(routes[name], "also here"))
            routes[name] = route
    return {name: Direction(name == route.source) for name, route in routes.items()}


def _emit_route(
    route: aie.RouteOp, ports: dict[str, tuple[SSAValue, Bundle, int]], packet: Packet | None
) -> None:
    at, source = Builder.before(route), ports[route.source]
    if packet:
        at = Builder.at_end(at(aie.PacketFlowOp(packet.pkt_id)).body.block, route)
        at(aie.PacketSourceOp(*source))
    for name in route.destinations:
        at(aie.PacketDestOp(*ports[name]) if packet else aie.FlowOp(*source, *ports[name]))


def _packets(device: aie.DeviceOp, ends: list[_StreamEnd]) -> dict[str, Packet]:
    """The header that each sender adds: its route's, or else its own."""
    given: dict[str, tuple[Packet, Operation]]
    given = {end.sym_name: (end.packet, end) for end in ends if end.packet}
    given |= {op.source: (op.packet, op) for op in children(device, aie.RouteOp) if op.packet}
    taken = {flow.ID for flow in children(device, aie.PacketFlowOp)}
    taken |= {packet.pkt_id for packet, _ in given.values()}
    free = (number for number in range(MAX_PACKET_ID + 1) if number not in taken)
    found = {}
    for name, (packet, op) in given.items():
        number = next(free, ANY_PACKET_ID) if packet.pkt_id == ANY_PACKET_ID else packet.pkt_id
        if number > MAX_PACKET_ID:
            raise error(op, f"'{name}' needs one of the packet ids 0 to {MAX_PACKET_ID}")
        found[name] = packet._replace(pkt_id=number)
    return found


class _Emitter:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.device, self.target, self.symbols = device, device.target, Symbols(device)
        tiles = Tiles(device)
        tiles.gather()
        self.programs = Programs(device, tiles)
        self.first_op = tiles.after_last(device).following
        self.storage: dict[str, Storage] = {}
        self.shim_names: dict[str, str] = {}

    def emit_pool(self, pool: aie.PoolOp) -> None:
        tile = aie.position_of(pool.tile, pool)
        if not tile.row:
            raise error(pool, "a shim has no memory for a pool", help="use aie.route_endpoint")
        at = Builder(body_of(self.device), self.first_op, pool)
        objects: list[SSAValue] = []
        for number in range(pool.depth):
            if pool.buffers:
                buffer = self.symbols.need(pool, pool.buffers[number], aie.BufferOp)
            else:
                name = self.symbols.fresh(f"{pool.sym_name}_buff_{number}", pool)
                contents = pool.initValues[number] if number < len(pool.initValues) else None
                buffer = at(aie.BufferOp(pool.tile, pool.elemType, name, initial_value=contents))
            objects.append(buffer.result)
        if pool.depth * pool.repeatCount > (most := self.target.limits(tile).max_lock_value):
            raise error(pool, f"depth times repeat count must fit a lock, which counts to {most}")

        def lock(given: str | None, role: str, count: int) -> SSAValue:
            if given:
                return self.symbols.need(pool, given, aie.LockOp).result
            name = self.symbols.fresh(f"{pool.sym_name}_{role}", pool)
            return at(aie.LockOp(pool.tile, init=count * pool.repeatCount, sym_name=name)).result

        full = len(pool.initValues)
        locks = [
            (
                lock(segment.produceLock, f"prod_lock_{number}", pool.depth - full),
                lock(segment.consumeLock, f"cons_lock_{number}", full),
            )
            for number, segment in enumerate(children(pool, aie.PoolSegmentOp))
            if not pool.disableSynchronization
        ]
        self.storage[pool.sym_name] = Storage(objects, locks)

    def _pool_of(self, end: aie.PoolEndpoint) -> aie.PoolOp:
        return self.symbols.need(end, end.pool, aie.PoolOp)

    def emit_streams(self, ends: list[_StreamEnd]) -> None:
        routed, taken = _directions(self.device), channels_in_use(self.device)
        packets = _packets(self.device, ends)
        ports: dict[str, tuple[SSAValue, Bundle, int]] = {}
        for end in sorted(ends, key=lambda end: end.channelIndex is None):
            if isinstance(end, aie.DMAEndpointOp):
                bundle, direction = Bundle.DMA, Direction(end.role is FifoPort.Consume)
            elif end.sym_name in routed:
                bundle, direction = end.bundle, routed[end.sym_name]
            else:
                raise error(end, f"no route names '{end.sym_name}', so it has no direction")
            tile, channel = aie.position_of(end.tile, end), end.channelIndex or 0
            if bundle is Bundle.DMA:
                free = [n for n in self._choices(end) if (tile, direction, n) not in taken]
                if not free:
                    which = f"{direction.name} channel of tile {tile}"
                    raise error(end, f"no {which} that '{end.sym_name}' can use is free")
                taken.add((tile, direction, channel := free[0]))
            ports[end.sym_name] = end.tile, bundle, channel
            packet = packets.get(end.sym_name) if direction is Direction.MM2S else None
            if isinstance(end, aie.DMAEndpointOp):
                self._emit_chain(end, direction, channel, packet)
            elif bundle is Bundle.DMA and not tile.row:
                name = self.symbols.fresh(f"{end.fifoName or end.sym_name}_shim_alloc", end)
                self.shim_names |= dict.fromkeys((end.fifoName or end.sym_name, end.sym_name), name)
                allocation = aie.ShimDMAAllocationOp(
                    name, end.tile, direction, channel, packet=packet
                )
                Builder.at_end(body_of(self.device), end)(allocation)
        for route in children(self.device, aie.RouteOp):
            _emit_route(route, ports, packets[route.source] if route.packet else None)

    def _choices(self, end: _StreamEnd) -> list[int]:
        tile = aie.position_of(end.tile, end)
        count = self.target.limits(tile).channels
        if isinstance(end, aie.DMAEndpointOp) and self._pool_of(end).tile is not end.tile:
            count = min(count, NEIGHBOUR_CHANNELS) * (self.target.kind(tile) is TileKind.MEMORY)
        return [n for n in range(count) if end.channelIndex in (None, n)]

    def _emit_chain(
        self, end: aie.DMAEndpointOp, direction: Direction, channel: int, packet: Packet | None
    ) -> None:
        pool, storage, sends = self._pool_of(end), self.storage[end.pool], bool(direction)
        parts = list(
            itertools.zip_longest(end.segments_in(pool), end.dimensions, end.padDimensions)
        )
        sendings, count = (pool.repeatCount, 1) if sends else (1, pool.repeatCount)
        steps = list(itertools.product(storage.objects, range(sendings), parts))
        blocks = [Block() for _ in range(len(steps) + bool(end.iterCount))]
        for position, (buffer, _, ((number, segment), dims, pads)) in enumerate(steps):
            at = Builder.at_end(blocks[position], end)
            sizes, strides = zip(*dims, strict=True) if dims else ((), ())
            if storage.locks:
                waits_on = storage.locks[number][sends]
                at(aie.UseLockOp(waits_on, LockAction.AcquireGreaterEqual, count))
            if packet:
                at(aie.DMABDPacketOp(*packet))
            padded = (size + sum(pad) for size, pad in zip(sizes, pads or (), strict=False))
            length = math.prod(padded) if pads else segment.size
            at(aie.DMABDOp(buffer, segment.offset, length, sizes, strides, pads or None))
            if storage.locks:
                at(aie.UseLockOp(storage.locks[number][not sends], LockAction.Release, count))
            at(aie.NextBDOp(blocks[(position + 1) % len(blocks)]))
        if end.iterCount:
            Builder.at_end(blocks[-1], end)(aie.EndOp())
        tile, repeats = aie.position_of(end.tile, end), (end.iterCount or 1) - 1
        self.programs.add(tile, direction, channel, blocks, end, repeats, end.padValue)

    def emit_core(self, core: aie.CoreOp) -> None:
        def ring(start: Builder, op: aie.FifoAccess) -> Ring:
            end = self.symbols.need(op, op.objFifo_name, aie.CoreEndpointOp)
            pool, whole = self._pool_of(end), self.storage[end.pool]
            chosen, type_, objects = end.segments_in(pool), end.access_type(pool), whole.objects
            if type_ != pool.elemType:
                shape = [chosen[0][1].offset], list(type_.get_shape()), [1]
                view = memref.ReinterpretCastOp.from_dynamic
                objects = [start(view(each, *shape, type_)).result for each in objects]
            locks = [whole.locks[number] for number, _ in chosen if whole.locks]
            return Ring(start, op.port, pool.repeatCount, Storage(objects, locks))

        accesses = descendants(core, aie.FifoAccess)
        own = [op for op in accesses if self.symbols.find(op.objFifo_name, aie.CoreEndpointOp)]
        lower_accesses(core, own, ring)
