"""DMA programs: channels, and the chains of buffer descriptors that they follow."""

from __future__ import annotations

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, OpResult, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.traits import IsTerminator

from tilewright.ir import codecs
from tilewright.ir.codecs import BOOL, I32, I64, NATURAL, REFERENCE, STRING, SYMBOL, U8
from tilewright.ir.dialects.aie.array import DeviceOp, OnTile, index
from tilewright.ir.dialects.attributes import (
    DIMS,
    DIRECTION,
    ITERATION,
    PACKET,
    PADS,
    Iteration,
    Packet,
    Pad,
)
from tilewright.ir.fields import (
    Scalar,
    attribute,
    mixed,
    operand,
    region,
    result,
    scalar,
    successor,
)
from tilewright.ir.op import Op
from tilewright.ir.syntax import Parsed
from tilewright.target import Direction


class TileDMA(OnTile):
    """The DMA program of a tile: `aie.dma_start` blocks and their chains, or `aie.dma` ops."""

    body: Region = region()
    result: OpResult = result(index)
    syntax = "($tile) $body$attrs"


class MemOp(TileDMA):
    name = "aie.mem"


class MemTileDMAOp(TileDMA):
    name = "aie.memtile_dma"


class ShimDMAOp(TileDMA):
    name = "aie.shim_dma"


_TILE_DMAS = (MemOp.name, MemTileDMAOp.name, ShimDMAOp.name)


class DMAStartOp(Op):
    """Starts a channel on the chain at `dest`; `chain` holds the tile's next channel."""

    name = "aie.dma_start"
    channel_dir: Direction = attribute(DIRECTION)
    channel_index: int = attribute(NATURAL)
    dest: Block = successor()
    chain: Block = successor()
    repeat_count: int = attribute(I32, default=0)
    pad_value: int = attribute(I32, default=0)
    result: OpResult = result(i1)
    syntax = "($channel_dir, $channel_index, $dest, $chain[[, repeat_count = $repeat_count]])$attrs"
    traits = traits_def(IsTerminator())
    parents = (*_TILE_DMAS, "func.func")


class DMAOp(Op):
    """A channel and its chain in one op, with a region for each descriptor."""

    name = "aie.dma"
    channel_dir: Direction = attribute(DIRECTION)
    channel_index: int = attribute(NATURAL)
    bds: tuple[Region, ...] = region(many=True)
    loop: bool = attribute(BOOL, default=True)
    repeat_count: int = attribute(I32, default=0)
    sym_name: str | None = attribute(STRING, default=None)
    pad_value: int = attribute(I32, default=0)
    result: OpResult = result(i1)
    syntax = "($channel_dir, $channel_index)$attrs [$bds]"
    parents = _TILE_DMAS

    def result_name(self) -> str | None:
        return self.sym_name


class DMABDOp(Op):
    """A buffer descriptor. Offset, length, sizes and strides count elements, outermost first."""

    name = "aie.dma_bd"
    buffer: SSAValue = operand()
    offset: Scalar | None = scalar(default=None, static="static_offset")
    len: Scalar | None = scalar(default=None, static="static_len")
    sizes: tuple[Scalar, ...] = mixed()
    strides: tuple[Scalar, ...] = mixed()
    pad_dimensions: tuple[Pad, ...] = attribute(PADS, default=())
    bd_id: int | None = attribute(I32, default=None)
    packet: Packet | None = attribute(PACKET, default=None)
    burst_length: int = attribute(I32, default=0)
    iteration: Iteration | None = attribute(ITERATION, default=None)
    offset_parameter: str | None = attribute(REFERENCE, default=None)
    offset_state_table_idx: int | None = attribute(U8, default=None)
    next_bd_id: int | None = attribute(I32, default=None)
    syntax = (
        "($buffer : $buffer:type[[ offset = $offset]][[ len = $len]][[ sizes = $sizes]]"
        "[[ strides = $strides]][[ pad $pad_dimensions]])$attrs"
    )
    older_syntax = ("($buffer : $buffer:type$positional())$attrs",)

    @classmethod
    def parse_positional(cls, parser: Parser, parsed: Parsed) -> None:
        for key, codec in (("offset", I32), ("len", I32), ("dimensions", DIMS), ("pad", PADS)):
            if not parser.parse_optional_punctuation(","):
                return
            parsed.attributes[key] = codec.encode(codecs.parse_required(parser, codec))
        if parser.parse_optional_punctuation(","):
            parser.parse_keyword("pad_value")
            parser.parse_punctuation("=")
            parsed.attributes["pad_value"] = I32.encode(parser.parse_integer())

    def adopt_older_form(self) -> None:
        older = self.attributes
        for key in ("offset", "len"):
            if key in older:
                setattr(self, key, I32.decode(older.pop(key)))
        if "dimensions" in older:
            dims = DIMS.decode(older.pop("dimensions"))
            self.sizes = tuple(dim.size for dim in dims)
            self.strides = tuple(dim.stride for dim in dims)
        if "pad" in older:
            self.pad_dimensions = PADS.decode(older.pop("pad"))
        if "pad_value" in older and I32.decode(older.pop("pad_value")):
            raise ValueError("padded with zeros, unless its channel has a 'pad_value'")


class DMABDPacketOp(Op):
    """Gives the descriptor of its block a packet header."""

    name = "aie.dma_bd_packet"
    packet_type: int = attribute(I32)
    packet_id: int = attribute(I32)
    syntax = "($packet_type, $packet_id)$attrs"


class NextBDOp(Op):
    name = "aie.next_bd"
    dest: Block = successor()
    syntax = " $dest$attrs"
    traits = traits_def(IsTerminator())


class BDChainOp(Op):
    """A chain of descriptors with parameters, for a runtime sequence to start."""

    name = "aie.bd_chain"
    sym_name: str = attribute(SYMBOL)
    body: Region = region()
    syntax = " $sym_name$body:args"


class ShimDMAAllocationOp(Op):
    """Names a shim's DMA channel, so that a runtime sequence can refer to it."""

    name = "aie.shim_dma_allocation"
    sym_name: str = attribute(SYMBOL)
    tile: SSAValue = operand(index)
    channel_dir: Direction = attribute(DIRECTION)
    channel_index: int = attribute(I64)
    plio: bool = attribute(BOOL, default=False)
    packet: Packet | None = attribute(PACKET, default=None)
    syntax = " $sym_name($tile, $channel_dir, $channel_index[[, $packet]])$attrs"
    parents = (DeviceOp.name,)
