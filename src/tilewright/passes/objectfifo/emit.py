"""`--aie-objectFifo-stateful-transform`: the IR for a plan of pools and channels."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from tilewright.ir import error
from tilewright.ir.builder import (
    Builder,
    Symbols,
    body_of,
    children,
    erase,
    host_ops,
    walk,
)
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import LockAction, Packet
from tilewright.ir.types import byte_size, element_count
from tilewright.passes.objectfifo.accesses import Storage, lower_cores
from tilewright.passes.objectfifo.channels import Programs
from tilewright.passes.objectfifo.plan import End, Fifo, Plan, Pool, plan_fifos
from tilewright.passes.objectfifo.pools import lower_pools
from tilewright.passes.objectfifo.writers import writers_of
from tilewright.passes.tiles import Tiles
from tilewright.target import Arch, Bundle, Direction, TileKind
from tilewright.target.ports import MAX_PACKET_ID

FIFO_NAME_FIELDS: dict[type[Operation], str] = {
    aiex.NpuDmaMemcpyNdOp: "metadata",
    aiex.NpuDmaWaitOp: "symbol",
    aiex.DMAConfigureTaskForOp: "alloc",
    aiex.DMAStartBdChainForOp: "alloc",
}
_DECLARATIONS = (
    aie.ObjectFifoOp
    | aie.ObjectFifoLinkOp
    | aie.ObjectFifoAllocateOp
    | aie.ObjectFifoRegisterExternalBuffersOp
)


@dataclass
class Lowered:
    """The plan and its ops, from which findings learn the user's names."""

    plan: Plan
    storage: dict[Pool, Storage]
    writers: dict[str, list[Operation]]  # by FIFO


def lower_objectfifos(device: aie.DeviceOp, *, packet_sw_objFifos: bool = False) -> Lowered:
    """Turns ObjectFifos into buffers, locks, descriptor chains and flows."""
    if device.target.arch is Arch.AIE1 and (
        fifos := [*children(device, aie.ObjectFifoOp), *children(device, aie.PoolOp)]
    ):
        message = f"ObjectFifos are not lowered for {device.device}, whose locks are binary"
        raise error(fifos[0], message)
    shim_names = lower_pools(device)
    plan = plan_fifos(device)
    emitter = _Emitter(device)
    emitter.shim_names |= shim_names
    for pool in plan.pools:
        emitter.emit_pool(pool)
    for fifo in plan.fifos.values():
        if not fifo.shared:
            emitter.emit_movement(fifo, packet_sw_objFifos)
    writers = writers_of(device)
    lower_cores(device, plan, emitter.storage)
    emitter.redirect_sequences(plan)
    for op in children(device, Operation):
        if isinstance(op, _DECLARATIONS):
            erase(op)
    return Lowered(plan, emitter.storage, writers)


class _Emitter:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.device, self.target = device, device.target
        self.tiles, self.symbols = Tiles(device), Symbols(device)
        self.tiles.gather()
        self.storage: dict[Pool, Storage] = {}
        self.programs = Programs(device, self.tiles)
        self.shim_names: dict[str, str] = {}
        ids = (flow.ID for flow in children(device, aie.PacketFlowOp))
        self.packet_ids = itertools.count(max(ids, default=-1) + 1)
        self.first_pool_op = self.tiles.after_last(device).following

    def _at_end(self, origin: Operation) -> Builder:
        return Builder.at_end(body_of(self.device), origin)

    def _name(self, wanted: str, pool: Pool) -> str:
        return self.symbols.fresh(wanted, pool.fifo)

    def emit_pool(self, pool: Pool) -> None:
        storage = self.storage[pool] = Storage(list(pool.external), [])
        if not pool.depth and (pool.tile.row or not pool.fifo.depth()):
            return
        homes = [self.tiles[home] for home in pool.homes]
        builder = Builder(body_of(self.device), self.first_pool_op, pool.fifo)
        before = self.first_pool_op.prev_op if self.first_pool_op else None
        for number, home in enumerate(homes):
            name = self._name(f"{pool.name}_buff_{number}", pool)
            contents = pool.contents[number] if pool.contents else None
            buffer = builder(aie.BufferOp(home, pool.type, name, initial_value=contents))
            storage.objects.append(buffer.result)
        full = len(pool.contents)
        counts = {"prod": (pool.depth - full) * pool.repeat, "cons": full * pool.repeat}
        most = self.target.limits(pool.tile).max_lock_value
        if pool.locked and pool.depth * pool.repeat > most:
            message = (
                f"'{pool.fifo.sym_name}' needs a lock that counts to {pool.depth * pool.repeat} "
                f"(depth times repeat count), but locks count to {most}"
            )
            raise error(pool.fifo, message, help="lower the depth or the repeat count")
        for segment in range(len(pool.segments) if pool.locked else 0):
            empty, filled = (
                builder(
                    aie.LockOp(
                        self.tiles[pool.tile],
                        init=count,
                        sym_name=self._name(f"{pool.name}_{role}_lock_{segment}", pool),
                    )
                ).result
                for role, count in counts.items()
            )
            storage.locks.append((empty, filled))
        self.first_pool_op = before.next_op if before else self.first_pool_op

    def emit_movement(self, fifo: Fifo, packet_switched: bool) -> None:
        producer, *consumers = fifo.ends
        packet = Packet(0, next(self.packet_ids)) if packet_switched else None
        if packet and packet.pkt_id > MAX_PACKET_ID:
            message = f"there are only {MAX_PACKET_ID + 1} packet ids, and more FIFOs need one"
            raise error(self.device, message)
        for end in fifo.ends:
            if not end.is_stream:
                self._emit_channel(end, None if end.index else packet)
        if packet is None:
            for consumer in consumers:
                Builder.after(fifo.op)(aie.FlowOp(*self._port(producer), *self._port(consumer)))
            return
        flow = Builder.after(fifo.op)(aie.PacketFlowOp(packet.pkt_id))
        ports = Builder.at_end(flow.body.block, fifo.op)
        ports(aie.PacketSourceOp(*self._port(producer)))
        for consumer in reversed(consumers):
            ports(aie.PacketDestOp(*self._port(consumer)))

    def _port(self, end: End) -> tuple[SSAValue, Bundle, int | None]:
        bundle = Bundle.PLIO if end.fifo.plio and not end.tile.row else Bundle.DMA
        return self.tiles[end.tile], Bundle.CORE if end.is_stream else bundle, end.channel

    def _emit_channel(self, end: End, packet: Packet | None) -> None:
        fifo = end.fifo
        assert end.pool is not None
        if self.storage[end.pool].objects:
            self._emit_chain(end, end.pool, packet)
        if not end.tile.row:
            name = self.symbols.fresh(f"{fifo.sym_name}_shim_alloc", fifo)
            self.shim_names.setdefault(fifo.sym_name, name)
            allocation = aie.ShimDMAAllocationOp(
                name, self.tiles[end.tile], end.direction, end.channel, fifo.plio, packet
            )
            self._at_end(fifo)(allocation)

    def _emit_chain(self, end: End, pool: Pool, packet: Packet | None) -> None:
        fifo, objects = end.fifo, self.storage[pool].objects
        in_memory_tile = self.target.kind(end.tile) is TileKind.MEMORY
        passes = fifo.iter_count if in_memory_tile else None
        sendings = 1 if end.index else pool.repeat
        repeat_count = (passes or 1) - 1
        if len(objects) == len(end.segments) == 1 and not passes:  # One descriptor, looping.
            sendings, repeat_count = 1, sendings - 1
        steps = list(itertools.product(objects, range(sendings), end.segments))
        blocks = [Block() for _ in range(len(steps) + bool(passes))]
        for position, (buffer, _, segment) in enumerate(steps):
            builder = Builder.at_end(blocks[position], fifo)
            self._emit_descriptor(builder, end, pool, buffer, segment, packet)
            builder(aie.NextBDOp(blocks[(position + 1) % len(blocks)]))
        if passes:
            Builder.at_end(blocks[-1], fifo)(aie.EndOp())
        pad_value = fifo.padValue if in_memory_tile and not end.index else 0
        self.programs.add(
            end.tile, end.direction, end.channel, blocks, fifo, repeat_count, pad_value
        )

    def _emit_descriptor(
        self,
        builder: Builder,
        end: End,
        pool: Pool,
        buffer: SSAValue,
        segment: int,
        packet: Packet | None,
    ) -> None:
        locks = self.storage[pool].locks
        sends = end.direction is Direction.MM2S
        count = 1 if sends else pool.repeat
        offset, length = pool.segments[segment]
        if pool.external:
            length = element_count(buffer.type) or 0
        padded = sends and end.dims and self.target.kind(end.tile) is TileKind.MEMORY
        pads = end.fifo.padDimensions if padded else None
        if pads and len(pool.segments) == 1:
            length = max(length, byte_size(end.type) * length // byte_size(pool.type))
        if locks:
            builder(aie.UseLockOp(locks[segment][sends], LockAction.AcquireGreaterEqual, count))
        if packet:
            builder(aie.DMABDPacketOp(*packet))
        sizes, strides = zip(*end.dims, strict=True) if end.dims else ((), ())
        builder(aie.DMABDOp(buffer, offset, length, sizes, strides, pads))
        if locks:
            builder(aie.UseLockOp(locks[segment][not sends], LockAction.Release, count))

    def redirect_sequences(self, plan: Plan) -> None:
        """Sequences name FIFOs; from now on they name what those have become."""
        bindings: dict[str, str] = {}
        for op in walk(self.device):
            key = FIFO_NAME_FIELDS.get(type(op))
            if key and ((name := getattr(op, key)) in plan.fifos or name in self.shim_names):
                if name not in self.shim_names:
                    raise error(op, f"'{name}' has no end on a shim, so the host cannot reach it")
                setattr(op, key, self.shim_names[name])
        for reset in host_ops(self.device, aiex.DmaChannelResetForOp):
            if fifo := plan.fifos.get(reset.objfifo):
                if reset.objfifo not in bindings:
                    bindings[reset.objfifo] = self._emit_binding(fifo, reset)
                reset.objfifo = bindings[reset.objfifo]

    def _emit_binding(self, fifo: Fifo, reset: Operation) -> str:
        ends = [end for end in fifo.ends if end.tile.row and end.pool]
        pools = dict.fromkeys(end.pool for end in ends if end.pool)
        locks = [lock for pool in pools for pair in self.storage[pool].locks for lock in pair]
        channels = [] if fifo.shared else ends
        if not channels and not locks:
            raise error(reset, f"'{fifo.op.sym_name}' has no channels or locks inside the array")
        binding = aie.ObjectFifoRearmBindingOp(
            self.symbols.fresh(f"{fifo.op.sym_name}_rearm", fifo.op),
            [self.tiles[end.tile] for end in channels],
            locks,
            channel_dirs=[end.direction for end in channels],
            channel_indices=[end.channel for end in channels],
            lock_inits=[lock.owner.init for lock in locks],  # type: ignore[union-attr]
        )
        return self._at_end(fifo.op)(binding).sym_name
