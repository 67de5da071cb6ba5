"""Control packets in a sequence: cutting them to size, sending them by DMA, and their bytes."""

from __future__ import annotations

import struct
from itertools import groupby

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, i32
from xdsl.ir import Operation

from tilewright.formats.control_packets import MAX_WORDS, ControlPacket, encode_packets
from tilewright.formats.control_packets import Operation as PacketOperation
from tilewright.ir import error
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, erase
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import Packet
from tilewright.passes import overlay
from tilewright.passes.sequence.npu import absolute_address, words_of
from tilewright.passes.tiles import Tiles
from tilewright.target import Arch, Direction, Tile

_HEADER_WORDS = 2


def _tile_of(op: aiex.NpuControlPacketOp) -> Tile:
    tile = aie.target_of(op).split_address(op.address)[0]
    if not aie.target_of(op).contains(tile):
        raise error(op, f"this packet is for tile {tile}, which the device does not have")
    return tile


def block_writes_to_packets(device: aie.DeviceOp) -> None:
    """Turns block writes into control packets."""
    symbols = Symbols(device)
    for op in descendants(device, aiex.NpuBlockWriteOp):
        packet = aiex.NpuControlPacketOp(
            absolute_address(op, symbols), None, 0, 0, words_of(op, symbols)
        )
        Builder.before(op)(packet)
        erase(op)


def legalize_packets(device: aie.DeviceOp) -> None:
    """Cuts control packets into the four words that one can carry."""
    for op in descendants(device, aiex.NpuControlPacketOp):
        if op.data is not None and len(data := op.data) > MAX_WORDS:
            for start in range(0, len(data), MAX_WORDS):
                part = data[start : start + MAX_WORDS]
                Builder.before(op)(
                    aiex.NpuControlPacketOp(
                        op.address + 4 * start, None, op.opcode, op.stream_id, part
                    )
                )
            erase(op)


def infer_tiles(device: aie.DeviceOp) -> None:
    """Declares the tiles that control packets go to, each with its controller id."""
    tiles = Tiles(device)
    for op in descendants(device, aiex.NpuControlPacketOp):
        overlay.name_controller(tiles.op(_tile_of(op), op))


def packet_bytes(sequence: aie.RuntimeSequenceOp) -> bytes:
    device = aie.device_of(sequence)
    assert device is not None
    tiles, packets = Tiles(device).ops, []
    for op in children(sequence, aiex.NpuControlPacketOp):
        tile = tiles.get(_tile_of(op))
        header = (tile and overlay.controller_of(tile)) or Packet(0, 0)
        data = tuple(word & 0xFFFFFFFF for word in op.data or ())
        if (
            not 1
            <= (len(data) or (op.opcode == PacketOperation.READ and op.length) or 0)
            <= MAX_WORDS
        ):
            raise error(op, f"a control packet reads or writes 1 to {MAX_WORDS} words")
        offset = device.target.split_address(op.address)[1]
        packets.append(
            ControlPacket(
                offset,
                data,
                op.opcode,
                op.length or 0,
                op.stream_id,
                header.pkt_id,
                header.pkt_type,
            )
        )
    words = encode_packets(packets)
    return struct.pack(f"<{len(words)}I", *words)


def packets_to_dma(device: aie.DeviceOp) -> None:
    """Replaces control packets by transfers from a further argument, which holds their bytes."""
    target = device.target

    def batch(op: Operation) -> object:
        """Only AIE2P lets one transfer carry several packets."""
        if not isinstance(op, aiex.NpuControlPacketOp):
            return None
        return _tile_of(op) if target.arch is Arch.AIE2P else op

    for sequence in children(device, aie.RuntimeSequenceOp):
        if not children(sequence, aiex.NpuControlPacketOp):
            continue
        body, start = body_of(sequence), 0
        source = body.insert_arg(MemRefType(i32, [DYNAMIC_INDEX]), len(body.args))
        for _, group in groupby(list(body.ops), batch):
            if not (ops := [op for op in group if isinstance(op, aiex.NpuControlPacketOp)]):
                continue
            size = sum(_HEADER_WORDS + len(op.data or ()) for op in ops)
            tile, at = _tile_of(ops[0]), Builder.before(ops[0])
            name, channel = overlay.control_channel(target, tile)
            shape = (0, 0, 0, start), (1, 1, 1, size), (0, 0, 0, 1)
            at(aiex.NpuDmaMemcpyNdOp(source, *shape, name, 0, issue_token=True))
            at(aiex.NpuSyncOp(tile.column, 0, Direction.MM2S, channel))
            start += size
            for op in ops:
                erase(op)
