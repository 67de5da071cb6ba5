"""ObjectFifos: queues of buffers between tiles, before they become locks and descriptors."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DenseIntOrFPElementsAttr, MemRefType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from tilewright.ir import codecs
from tilewright.ir.codecs import (
    BOOL,
    DENSE_I32,
    I32,
    I64_LIST,
    NATURAL,
    POSITIVE,
    REFERENCE,
    REFERENCES,
    SYMBOL,
)
from tilewright.ir.dialects.aie.array import ELEMENTS, DeviceOp, index
from tilewright.ir.dialects.attributes import (
    DIMS,
    DIMS_LIST,
    FIFO_PORT,
    FIFO_TYPE,
    PADS,
    Dim,
    FifoPort,
    ObjectFifoSubviewType,
    Pad,
)
from tilewright.ir.fields import attribute, operand, operands, result
from tilewright.ir.op import Op
from tilewright.ir.syntax import Parsed

_DEPTH_LIST = codecs.sequence(NATURAL, "a depth or a list of depths")


def _encode_depths(depths: Any) -> Attribute:
    return (_DEPTH_LIST if isinstance(depths, list | tuple) else NATURAL).encode(depths)


def _decode_depths(attr: Attribute) -> Any:
    return (_DEPTH_LIST if isinstance(attr, ArrayAttr) else NATURAL).decode(attr)


_DEPTHS = codecs.Codec(
    _encode_depths,
    _decode_depths,
    lambda parser: _decode_depths(parser.parse_attribute()),
    lambda printer, depths: printer.print_attribute(_encode_depths(depths)),
    _DEPTH_LIST.description,
)
_CONTENTS = codecs.sequence(ELEMENTS, "a list of dense<...> values")


class ObjectFifoOp(Op):
    """A queue of objects from one tile to one or more others.

    `elemNumber` is one depth, or the producer's followed by each consumer's. `elemType` and
    `consumerElemType` read as the memref type of one object. `aie_stream` says which ends are a
    core's stream port instead of memory: 0 the producer, 1 the consumer, 2 both.
    """

    name = "aie.objectfifo"
    sym_name: str = attribute(SYMBOL)
    producerTile: SSAValue = operand(index)
    consumerTiles: tuple[SSAValue, ...] = operands(index)
    elemNumber: int | tuple[int, ...] = attribute(_DEPTHS)
    elemType: MemRefType = attribute(FIFO_TYPE)
    consumerElemType: MemRefType | None = attribute(FIFO_TYPE, default=None)
    dimensionsToStream: tuple[Dim, ...] = attribute(DIMS, default=())
    dimensionsFromStreamPerConsumer: tuple[tuple[Dim, ...], ...] = attribute(DIMS_LIST, default=())
    via_DMA: bool = attribute(BOOL, default=False)
    plio: bool = attribute(BOOL, default=False)
    disable_synchronization: bool = attribute(BOOL, default=False)
    repeat_count: int | None = attribute(POSITIVE, default=None)
    aie_stream: int | None = attribute(codecs.integer(32, low=0, high=2), default=None)
    aie_stream_port: int | None = attribute(codecs.integer(32, low=0, high=1), default=None)
    prod_dma_channel: int | None = attribute(NATURAL, default=None)
    cons_dma_channels: tuple[int, ...] | None = attribute(DENSE_I32, default=None)
    initValues: tuple[DenseIntOrFPElementsAttr, ...] | None = attribute(_CONTENTS, default=None)
    padDimensions: tuple[Pad, ...] | None = attribute(PADS, default=None)
    padValue: int = attribute(I32, default=0)
    iter_count: int | None = attribute(I32, default=None)
    syntax = (
        " $sym_name($producerTile[[ dimensionsToStream $dimensionsToStream]], {$consumers()}, "
        "$elemNumber)$attrs : $elemType[[ -> $consumerElemType]] [[= $initValues]]"
    )
    consumers_keys = ("dimensionsFromStreamPerConsumer",)
    parents = (DeviceOp.name,)

    def depth(self, end: int = 0) -> int:
        """The depth asked for at one end: 0 is the producer, and consumers count from 1."""
        depths = self.elemNumber
        return depths if isinstance(depths, int) else depths[end]

    def dims_from_stream(self, consumer: int) -> tuple[Dim, ...]:
        listed = self.dimensionsFromStreamPerConsumer
        return listed[consumer] if consumer < len(listed) else ()

    @classmethod
    def parse_consumers(cls, parser: Parser, parsed: Parsed) -> None:
        def parse_consumer() -> tuple[UnresolvedOperand, Any]:
            tile = parser.parse_unresolved_operand()
            transformed = parser.parse_optional_keyword("dimensionsFromStream")
            return tile, codecs.parse_required(parser, DIMS) if transformed else ()

        consumers = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_consumer)
        parsed.operands["consumerTiles"] = [tile for tile, _ in consumers]
        parsed.properties[cls.consumers_keys[0]] = DIMS_LIST.encode(d for _, d in consumers)

    def print_consumers(self, printer: Printer) -> None:
        for position, tile in enumerate(self.consumerTiles):
            printer.print_string(", " if position else "")
            printer.print_operand(tile)
            if dims := self.dims_from_stream(position):
                printer.print_string(" dimensionsFromStream ")
                DIMS.print(printer, dims)


class ObjectFifoAllocateOp(Op):
    """Puts a FIFO's objects in the memory of a tile that both of its ends can reach."""

    name = "aie.objectfifo.allocate"
    objFifo_name: str = attribute(REFERENCE)
    delegateTile: SSAValue = operand(index)
    syntax = " $objFifo_name($delegateTile)$attrs"
    parents = (DeviceOp.name,)


class ObjectFifoLinkOp(Op):
    """Makes FIFOs share their objects on one tile: forwarded, joined or split at offsets."""

    name = "aie.objectfifo.link"
    fifoIns: tuple[str, ...] = attribute(REFERENCES)
    fifoOuts: tuple[str, ...] = attribute(REFERENCES)
    src_offsets: tuple[int, ...] = attribute(I64_LIST, default=())
    dst_offsets: tuple[int, ...] = attribute(I64_LIST, default=())
    syntax = " $fifoIns -> $fifoOuts($src_offsets $dst_offsets)$attrs"
    older_syntax = (" $fifoIns -> $fifoOuts ()$attrs",)
    parents = (DeviceOp.name,)


class ObjectFifoRegisterExternalBuffersOp(Op):
    """Gives the shim end of a FIFO fixed buffers in the host's memory."""

    name = "aie.objectfifo.register_external_buffers"
    objFifo_name: str = attribute(REFERENCE)
    tile: SSAValue = operand(index)
    externalBuffers: tuple[SSAValue, ...] = operands()
    syntax = "$attrs $objFifo_name($tile, {$externalBuffers}) : ($externalBuffers:type)"
    parents = (DeviceOp.name,)


class FifoAccess(Op):
    port: FifoPort = attribute(FIFO_PORT)
    objFifo_name: str = attribute(REFERENCE)
    size: int = attribute(POSITIVE)

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        start = parser.pos
        if later := LaterAccess.parse_optional(parser, gives_objects="result" in cls.fields):
            return later
        parser._resume_from(start)
        return super().parse(parser)


class LaterAccess(Operation):
    """An access in its later spelling, which lasts only until the whole text is parsed."""

    name = "aie.objectfifo.access"
    traits = traits_def()
    port: FifoPort | None
    objFifo_name: str
    size: int

    @classmethod
    def parse_optional(cls, parser: Parser, gives_objects: bool) -> LaterAccess | None:
        if (fifo := REFERENCE.parse(parser)) is None:
            return None
        parser.parse_punctuation("(")
        if (port := FIFO_PORT.parse(parser)) is not None:
            if not gives_objects:
                return None
            parser.parse_punctuation(",")
        size = codecs.parse_required(parser, POSITIVE)
        parser.parse_punctuation(")")
        types: list[Attribute] = []
        if gives_objects:
            parser.parse_punctuation(":")
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
            if isinstance(types[0], ObjectFifoSubviewType):
                return None
        op = cls.create(result_types=types)
        op.port, op.objFifo_name, op.size = port, fifo, size
        return op


class ObjectFifoAcquireOp(FifoAccess):
    """Waits until the core holds `size` objects, counting those that it holds already."""

    name = "aie.objectfifo.acquire"
    result: OpResult[ObjectFifoSubviewType] = result()
    syntax = "$attrs $objFifo_name($port, $size) : $result:type"


class ObjectFifoReleaseOp(FifoAccess):
    """Hands on the `size` objects that the core has held longest."""

    name = "aie.objectfifo.release"
    syntax = "$attrs $objFifo_name($port, $size)"


class ObjectFifoSubviewAccessOp(Op):
    """One of the objects of an acquire, the oldest being 0."""

    name = "aie.objectfifo.subview.access"
    subview: SSAValue = operand()
    index: int = attribute(NATURAL)
    result: OpResult[MemRefType] = result()
    syntax = " $subview[$index]$attrs : $subview:type -> $result:type"


class ObjectFifoRearmBindingOp(Op):
    """What a lowered FIFO consists of, so that a runtime sequence can put it back to its start."""

    name = "aie.objectfifo_rearm_binding"
    sym_name: str = attribute(SYMBOL)
    channel_tiles: tuple[SSAValue, ...] = operands(index)
    locks: tuple[SSAValue, ...] = operands(index)
    channel_dirs: tuple[int, ...] = attribute(DENSE_I32)
    channel_indices: tuple[int, ...] = attribute(DENSE_I32)
    lock_inits: tuple[int, ...] = attribute(DENSE_I32)
    head_bd_ids: tuple[int, ...] | None = attribute(DENSE_I32, default=None)
    repeat_counts: tuple[int, ...] | None = attribute(DENSE_I32, default=None)
    syntax = (
        " $sym_name channels([[$channel_tiles : $channel_tiles:type]])"
        " locks([[$locks : $locks:type]])$attrs"
    )
    parents = (DeviceOp.name,)
