"""`--aie-dma-to-npu`: everything left in a sequence becomes plain writes, patches and waits."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import lru_cache, reduce

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, i32
from xdsl.ir import Attribute, Operation, SSAValue

from tilewright.ir import error, fitting
from tilewright.ir.builder import (
    Builder,
    Symbols,
    ancestor,
    children,
    erase,
    host_ops,
    of_kinds,
)
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, aiex, std
from tilewright.ir.dialects.attributes import Pad
from tilewright.ir.fields import Scalar
from tilewright.ir.types import element_bits, words_attr
from tilewright.ir.wiring import create
from tilewright.passes import descriptors
from tilewright.passes.arithmetic import Arithmetic
from tilewright.passes.overlay import controller_of
from tilewright.passes.sequence import dynamic
from tilewright.passes.sequence.host_buffers import host_buffer
from tilewright.passes.sequence.transfers import patch_address, run_length
from tilewright.passes.sequence.writebd import descriptor_words, writebd_op
from tilewright.passes.tiles import Tiles
from tilewright.target import Direction, Tile, TileWriter

_Step = aiex.NpuDmaWaitOp | aiex.NpuWriteBdOp | aiex.NpuPushQueueOp
Addressed = (
    aiex.NpuWrite32Op
    | aiex.NpuMaskWrite32Op
    | aiex.NpuMaskPollOp
    | aiex.NpuBlockWriteOp
    | aiex.NpuUpdateFromScratchpadOp
)


def buffer_start(op: Operation, name: str, symbols: Symbols) -> tuple[Tile, int]:
    buffer = symbols.need(op, name, aie.BufferOp)
    if buffer.address is None:
        hint = "run --aie-assign-buffer-addresses first"
        raise error(op, f"the buffer '{name}' has no address yet", help=hint)
    return buffer.position, buffer.address


def absolute_address(op: Addressed, symbols: Symbols) -> int:
    """With a buffer, an op's address counts words from its start; with a tile, bytes from that."""
    address = fitting.known(op, "the address", op.address) & 0xFFFFFFFF
    if op.buffer is not None:
        tile, start = buffer_start(op, op.buffer, symbols)
        return aie.target_of(op).address(tile, start + 4 * address)
    if op.column is not None and op.row is not None:
        target = aie.target_of(op)
        return target.address((op.column, op.row), target.split_address(address)[1])
    return address


class WordTables:
    """The constant globals of a device that block writes take their words from."""

    def __init__(
        self, device: aie.DeviceOp, symbols: Symbols, prefix: str = "blockwrite_data"
    ) -> None:
        self.symbols, self.prefix, self.count = symbols, prefix, 0
        self.by_contents: dict[Attribute | None, std.GlobalOp] = {
            table.initial_value: table for table in children(device, std.GlobalOp)
        }

    def value(self, at: Builder, words: Sequence[int]) -> SSAValue:
        contents = words_attr(struct.pack(f"<{len(words)}I", *words))
        table = self.by_contents.get(contents)
        if table is None:
            while (name := f"{self.prefix}_{self.count}") in self.symbols.by_name:
                self.count += 1
            table = new_table(name, words)
            self.symbols.by_name[name] = self.by_contents[contents] = table
            sequence = at.block.parent_op()
            assert sequence is not None
            Builder.before(ancestor(sequence, aie.RuntimeSequenceOp) or sequence, at.origin)(table)
        reference = REFERENCE.encode(table.sym_name)
        return at(create(memref.GetGlobalOp, (), [table.type], name=reference)).results[0]


def words_of(op: aiex.NpuBlockWriteOp, symbols: Symbols) -> tuple[int, ...]:
    source = op.data.owner
    table = None
    if isinstance(source, memref.GetGlobalOp):
        table = symbols.find(REFERENCE.decode(source.name_), std.GlobalOp)
    return table_words(op, table)


def new_table(name: str, words: Sequence[int]) -> std.GlobalOp:
    contents = words_attr(struct.pack(f"<{len(words)}I", *words))
    return std.GlobalOp(name, _table_type(len(words)), contents, "private", True)


@lru_cache(maxsize=64)
def _table_type(words: int) -> MemRefType:
    return MemRefType(i32, [words])


def table_words(op: Operation, table: std.GlobalOp | None) -> tuple[int, ...]:
    if table is None or not isinstance(table.initial_value, DenseIntOrFPElementsAttr):
        raise error(op, "a block write takes its words from a memref.global with an initial value")
    if element_bits(table.type) != 32:
        raise error(op, f"a block write takes 32-bit words, not {table.type.element_type}")
    data = table.initial_value.data.data
    return struct.unpack(f"<{len(data) // 4}I", data)


def lower_to_npu(device: aie.DeviceOp) -> None:
    """Replaces transfers, descriptors, pushes and named addresses by plain register writes."""
    lowering = _Lowering(device)
    for transfer in host_ops(device, aiex.NpuDmaMemcpyNdOp):
        lowering.memcpy(transfer)
    for op in of_kinds(device, _Step | aiex.NpuWriteRTPOp | Addressed):
        if isinstance(op, _Step):
            lowering.step(op)
        else:
            lowering.address(op)


class _Lowering:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.target, self.symbols, self.tiles = device.target, Symbols(device), Tiles(device)
        self.tables = WordTables(device, self.symbols)

    def memcpy(self, op: aiex.NpuDmaMemcpyNdOp) -> None:
        channel = self.symbols.need(op, op.metadata, aie.ShimDMAAllocationOp)
        tile, at = aie.position_of(channel.tile), Builder.before(op)
        if not self.target.limits(tile).channels:
            raise error(op, f"tile {tile} of {self.target.name} has no DMA")
        fit = fitting.Fitter(op, self.target, tile, element_bits(op.memref.type))
        if (source := host_buffer(op, op.memref)) is None:
            raise error(op, "this must transfer an argument of the sequence, or a view of one")
        fields = descriptors.packet_fields(op.packet or channel.packet)
        if dynamic.is_dynamic(*op.offsets, *op.sizes, *op.strides):
            repeats = dynamic.write_descriptor(
                at, fit, op.id, fields, op.sizes, op.strides, None, op.burst_length
            )
        else:
            dims = fitting.dims_of(op, op.sizes, op.strides)
            pads = [
                Pad(*(getattr(op, f"d{n}_zero_{s}") for s in ("before", "after")))
                for n in (2, 1, 0)
            ]
            fields |= fit.runtime_pattern(dims, pads if any(map(any, pads)) else ())
            fields["length"] = fit.length(run_length(dims))
            repeats = fit.repeat_count(dims[0].size - 1)
            at(writebd_op(tile, op.id, fields, op.burst_length))
        math = Arithmetic(at)
        offset: Scalar = 0
        for start, stride in zip(op.offsets, op.strides, strict=True):
            offset = math.add(offset, math.multiply(start, stride))
        patch_address(at, op, fit, op.id, source, offset)
        token = op.issue_token or channel.channel_dir is Direction.S2MM
        at(
            aiex.NpuPushQueueOp(
                *tile, channel.channel_dir, channel.channel_index, token, repeats, op.id
            )
        )
        erase(op)

    def step(self, op: _Step) -> None:
        at = Builder.before(op)
        try:
            if isinstance(op, aiex.NpuDmaWaitOp):
                named = self.symbols.need(op, op.symbol, aie.ShimDMAAllocationOp)
                at(
                    aiex.NpuSyncOp(
                        *aie.position_of(named.tile), named.channel_dir, named.channel_index
                    )
                )
            elif isinstance(op, aiex.NpuWriteBdOp):
                address = TileWriter(self.target, (op.column, op.row)).descriptor_address(op.bd_id)
                at(
                    aiex.NpuBlockWriteOp(
                        address, self.tables.value(at, descriptor_words(op, self.target))
                    )
                )
            else:
                self._push(at, op)
        except ValueError as failure:
            raise error(op, str(failure)) from None
        erase(op)

    def _push(self, at: Builder, op: aiex.NpuPushQueueOp) -> None:
        tile = Tile(op.column, op.row)
        writer, declared = TileWriter(self.target, tile), self.tiles.ops.get(tile)
        if op.issue_token and declared and (controller := controller_of(declared)):
            setting = writer.token_controller(op.direction, op.channel, controller.pkt_id)
            at(aiex.NpuMaskWrite32Op(setting.address, setting.value, setting.mask))
        bd_id, repeats = (n if isinstance(n, int) else 0 for n in (op.bd_id, op.repeat_count))
        push = writer.push_task(
            op.direction, op.channel, bd_id, repeat_count=repeats, issue_token=op.issue_token
        )
        value: Scalar = push.value
        if dynamic.is_dynamic(op.bd_id, op.repeat_count):
            queue = writer.queue(op.direction, op.channel)
            math, count = Arithmetic(at), queue.fields["Repeat_Count"]
            parts = [
                queue.pack(Enable_Token_Issue=op.issue_token),
                math.bit_and(op.bd_id, queue.fields["Start_BD_ID"].mask),
                dynamic.insert_field(at, 0, op.repeat_count, count.shift, count.width),
            ]
            value = reduce(lambda a, b: at(arith.OrIOp(a, b)).results[0], map(math.value, parts))
        at(aiex.NpuWrite32Op(push.address, value))

    def address(self, op: aiex.NpuWriteRTPOp | Addressed) -> None:
        if isinstance(op, aiex.NpuWriteRTPOp):
            tile, start = buffer_start(op, op.buffer, self.symbols)
            write = aiex.NpuWrite32Op(
                start + 4 * op.index, op.operands[0] if op.operands else op.value, None, *tile
            )
            Builder.before(op)(write)
            erase(op)
        elif op.buffer is not None:
            op.address = absolute_address(op, self.symbols)
            op.buffer = op.column = op.row = None
            op.attributes.clear()
