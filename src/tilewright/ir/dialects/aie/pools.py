"""The parts of an ObjectFifo as ops of their own: pools, those who use them, and routes."""

from __future__ import annotations

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, StridedLayoutAttr
from xdsl.ir import Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import NoTerminator

from tilewright.ir import codecs
from tilewright.ir.codecs import (
    BOOL,
    FLAG,
    I32,
    NATURAL,
    POSITIVE,
    REFERENCE,
    REFERENCES,
    STRING,
    SYMBOL,
)
from tilewright.ir.dialects.aie.array import ELEMENTS, DeviceOp, index
from tilewright.ir.dialects.attributes import (
    BUNDLE,
    DIMS_LIST,
    PACKET,
    PADS_LIST,
    Dim,
    FifoPort,
    Packet,
    Pad,
)
from tilewright.ir.fields import attribute, operand, region
from tilewright.ir.op import Op
from tilewright.target import Bundle

_ROLE = codecs.enum({FifoPort.Produce: ("fills", 0), FifoPort.Consume: ("drains", 1)})
_CONTENTS = codecs.sequence(ELEMENTS, "a list of dense<...> values")


class PoolOp(Op):
    """A ring of `depth` objects on one tile. Buffers and locks that it does not name are made."""

    name = "aie.objectfifo.pool"
    traits = traits_def(NoTerminator())
    sym_name: str = attribute(SYMBOL)
    tile: SSAValue = operand(index)
    depth: int = attribute(POSITIVE)
    elemType: MemRefType = attribute(codecs.attribute(MemRefType, "a memref type"))
    buffers: tuple[str, ...] = attribute(REFERENCES, default=())
    repeatCount: int = attribute(POSITIVE, default=1)
    disableSynchronization: bool = attribute(BOOL, default=False)
    fifoName: str | None = attribute(STRING, default=None)
    initValues: tuple[DenseIntOrFPElementsAttr, ...] = attribute(_CONTENTS, default=())
    body: Region = region()
    syntax = " $sym_name($tile)$attrs : $elemType $body"
    parents = (DeviceOp.name,)


class PoolSegmentOp(Op):
    """A run of elements in each object of a pool, with a pair of locks of its own."""

    name = "aie.objectfifo.segment"
    sym_name: str = attribute(SYMBOL)
    offset: int = attribute(NATURAL)
    size: int = attribute(POSITIVE)
    produceLock: str | None = attribute(REFERENCE, default=None)
    consumeLock: str | None = attribute(REFERENCE, default=None)
    # These say that the design programs that end itself.
    manualFill: bool = attribute(FLAG, default=False)
    manualDrain: bool = attribute(FLAG, default=False)
    syntax = " $sym_name$attrs"
    parents = (PoolOp.name,)


class PoolEndpoint(Op):
    sym_name: str = attribute(SYMBOL)
    tile: SSAValue = operand(index)
    role: FifoPort = attribute(_ROLE)
    pool: str = attribute(REFERENCE)
    segments: tuple[str, ...] = attribute(REFERENCES, default=())
    syntax = " $sym_name($tile) $role $pool$attrs"
    parents = (DeviceOp.name,)

    def segments_in(self, pool: PoolOp) -> list[tuple[int, PoolSegmentOp]]:
        """Each with its number."""
        every = list(enumerate(op for op in pool.body.ops if isinstance(op, PoolSegmentOp)))
        return [each for each in every if each[1].sym_name in self.segments] or every


class CoreEndpointOp(PoolEndpoint):
    """A core's access to a pool. Acquires and releases name it in place of a FIFO."""

    name = "aie.objectfifo.core_endpoint"

    def access_type(self, pool: PoolOp) -> MemRefType:
        """That of the pool's objects, or of a flat view of the segments that it has."""
        chosen = [segment for _, segment in self.segments_in(pool)]
        size = sum(segment.size for segment in chosen)
        if size == pool.elemType.element_count():
            return pool.elemType
        layout = StridedLayoutAttr([1], chosen[0].offset)
        return MemRefType(pool.elemType.element_type, [size], layout)


class DMAEndpointOp(PoolEndpoint):
    """A DMA channel that walks a pool's objects. Its layouts have an entry for each segment."""

    name = "aie.objectfifo.dma_endpoint"
    channelIndex: int | None = attribute(NATURAL, default=None)
    dimensions: tuple[tuple[Dim, ...], ...] = attribute(DIMS_LIST, default=())
    padDimensions: tuple[tuple[Pad, ...], ...] = attribute(PADS_LIST, default=())
    padValue: int = attribute(I32, default=0)
    iterCount: int | None = attribute(POSITIVE, default=None)
    packet: Packet | None = attribute(PACKET, default=None)
    fifoName: str | None = attribute(STRING, default=None)


class RouteEndpointOp(Op):
    """The end of a route that has no pool: a shim's channel, or a core's stream port."""

    name = "aie.route_endpoint"
    sym_name: str = attribute(SYMBOL)
    tile: SSAValue = operand(index)
    bundle: Bundle = attribute(BUNDLE)
    channelIndex: int | None = attribute(NATURAL, default=None)
    packet: Packet | None = attribute(PACKET, default=None)
    fifoName: str | None = attribute(STRING, default=None)
    syntax = " $sym_name($tile) $bundle$attrs"
    parents = (DeviceOp.name,)


class RouteOp(Op):
    """A stream from one endpoint to one or more others."""

    name = "aie.route"
    source: str = attribute(REFERENCE)
    destinations: tuple[str, ...] = attribute(REFERENCES)
    packet: Packet | None = attribute(PACKET, default=None)
    syntax = " from $source to $destinations$attrs"
    parents = (DeviceOp.name,)
