"""The parts of an ObjectFifo as ops of their own: pools, those who use them, and routes."""

from __future__ import annotations

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType
from xdsl.ir import Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import NoTerminator

from tilewright.ir import codecs
from tilewright.ir.codecs import BOOL, NATURAL, POSITIVE, REFERENCE, REFERENCES, STRING, SYMBOL
from tilewright.ir.dialects.aie.array import ELEMENTS, DeviceOp, index
from tilewright.ir.dialects.attributes import BUNDLE, DIMS_LIST, Dim, FifoPort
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


class CoreEndpointOp(PoolEndpoint):
    """A core's access to a pool. Acquires and releases name it in place of a FIFO."""

    name = "aie.objectfifo.core_endpoint"


class DMAEndpointOp(PoolEndpoint):
    """A DMA channel that walks a pool's objects. `dimensions` has an entry for each segment."""

    name = "aie.objectfifo.dma_endpoint"
    channelIndex: int | None = attribute(NATURAL, default=None)
    dimensions: tuple[tuple[Dim, ...], ...] = attribute(DIMS_LIST, default=())
    fifoName: str | None = attribute(STRING, default=None)


class RouteEndpointOp(Op):
    """The end of a route that has no pool: a shim's channel, or a core's stream port."""

    name = "aie.route_endpoint"
    sym_name: str = attribute(SYMBOL)
    tile: SSAValue = operand(index)
    bundle: Bundle = attribute(BUNDLE)
    channelIndex: int | None = attribute(NATURAL, default=None)
    fifoName: str | None = attribute(STRING, default=None)
    syntax = " $sym_name($tile) $bundle$attrs"
    parents = (DeviceOp.name,)


class RouteOp(Op):
    """A stream from one endpoint to one or more others."""

    name = "aie.route"
    source: str = attribute(REFERENCE)
    destinations: tuple[str, ...] = attribute(REFERENCES)
    syntax = " from $source to $destinations$attrs"
    parents = (DeviceOp.name,)
