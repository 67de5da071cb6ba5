"""Rules for DMA programs and descriptors."""

from __future__ import annotations

import math

from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType
from xdsl.ir import Block, Operation

from tilewright.ir.builder import body_of, children, descendants
from tilewright.ir.chains import channels_of
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import Dim, LockAction, Packet
from tilewright.ir.fitting import unsigned_length
from tilewright.ir.locations import error, note
from tilewright.ir.types import element_bits, element_count
from tilewright.ir.verifiers.array import KIND_WORDS, SHIMS
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.target import Arch, Direction, TileKind, TileLimits
from tilewright.target.device import NEIGHBOUR_CHANNELS
from tilewright.target.ports import MAX_PACKET_ID

_MAX_PACKET_TYPE = 7
_LARGEST_SIZE = 1023


def check_packet(op: Operation, packet: Packet | None) -> None:
    if packet and not 0 <= packet.pkt_type <= _MAX_PACKET_TYPE:
        raise error(
            op, f"the packet type is {packet.pkt_type}, but types go from 0 to {_MAX_PACKET_TYPE}"
        )
    if packet and not 0 <= packet.pkt_id <= MAX_PACKET_ID:
        raise error(op, f"the packet id is {packet.pkt_id}, but ids go from 0 to {MAX_PACKET_ID}")


def check_burst(op: Operation, length: int, kind: TileKind) -> None:
    lengths = aie.target_of(op).burst_lengths
    if length and kind is not TileKind.SHIM:
        raise error(op, f"only a shim's DMA has a burst length, and this is {KIND_WORDS[kind]}")
    if length not in (0, *lengths):
        raise error(
            op,
            f"burst_length is {length}, but this device has {', '.join(map(str, lengths))} bytes",
        )


@rule(aie.TileDMA)
def _program(program: aie.TileDMA, scope: Scope) -> None:
    limits = aie.target_of(program).limits(aie.tile_op(program.tile).kind)
    if body_of(program).is_empty:
        raise error(program, f"{program.name} must end with aie.end")
    if (count := len(descendants(program, aie.DMABDOp))) > limits.descriptors:
        raise error(
            program, f"this tile has {limits.descriptors} descriptors, and this needs {count}"
        )
    for block in program.body.blocks:
        _check_block(program, block)
        if not isinstance(block.last_op, aie.DMAStartOp | aie.NextBDOp | aie.EndOp):
            raise error(
                block.last_op or program,
                "a block of a DMA program ends with aie.dma_start, aie.next_bd or aie.end",
            )
    channels = channels_of(program)
    for direction in Direction:
        if len(used := {c.index for c in channels if c.direction is direction}) > limits.channels:
            raise error(
                program,
                f"this uses {len(used)} {direction.name} channels, of the tile's {limits.channels}",
            )
    for channel in channels:
        for step in channel.steps if channel.index >= NEIGHBOUR_CHANNELS else ():
            for op in filter(None, (step.bd, step.acquire, step.release)):
                owner = op.operands[0].owner
                if isinstance(owner, aie.OnTile) and owner.tile is not program.tile:
                    message = f"channel {channel.index} cannot reach a neighbour's memory or locks"
                    raise error(
                        op,
                        message,
                        note(channel.op, f"only channels below {NEIGHBOUR_CHANNELS} can"),
                    )


def _check_block(program: Operation, block: Block) -> None:
    ops = list(block.ops)
    actions = [op.action is LockAction.Release for op in ops if isinstance(op, aie.UseLockOp)]
    bds = sum(isinstance(op, aie.DMABDOp) for op in ops)
    if bds > 1 or (bds and max(actions.count(True), actions.count(False)) > 1):
        message = "a descriptor's block has one aie.dma_bd, and at most one acquire and one release"
        raise error(program, message, note(ops[0], "this block has more"))


@rule(aie.DMAOp)
def _compact_channel(op: aie.DMAOp, scope: Scope) -> None:
    if (region := op.parent_region()) and len(region.blocks) > 1:
        raise error(op, "aie.dma cannot be mixed with aie.dma_start in one tile")
    for region in op.bds:
        ops = [inner for block in region.blocks for inner in block.ops]
        if len(region.blocks) != 1 or sum(isinstance(inner, aie.DMABDOp) for inner in ops) != 1:
            raise error(op, "each region of aie.dma is one block with one aie.dma_bd")
        if sum(isinstance(inner, aie.UseLockOp) for inner in ops) != 2:
            raise error(op, "each region of aie.dma has one acquire and one release")


@rule(aie.DMAOp, aie.DMAStartOp)
def _pad_value(op: aie.DMAOp | aie.DMAStartOp, scope: Scope) -> None:
    if op.pad_value and (
        not isinstance(op.parent_op(), aie.MemTileDMAOp) or op.channel_dir is Direction.S2MM
    ):
        raise error(op, "only an MM2S channel of a memory tile pads, so only it has a pad_value")
    if op.pad_value and not aie.target_of(op).has_pad_value:
        raise error(op, f"{aie.target_of(op).name} can pad only with zeros")


@rule(aie.DMABDOp)
def _descriptor(bd: aie.DMABDOp, scope: Scope) -> None:
    if not isinstance(bd.buffer.type, MemRefType | UnrankedMemRefType):
        raise error(bd, f"a descriptor's buffer must be a memref, not {bd.buffer.type}")
    if len(bd.sizes) != len(bd.strides):
        raise error(bd, f"this has {len(bd.sizes)} sizes and {len(bd.strides)} strides")
    check_packet(bd, bd.packet)
    parent = bd.parent_op()
    program = parent.parent_op() if isinstance(parent, aie.DMAOp) else parent
    if not isinstance(program, aie.TileDMA):
        return  # The descriptors of a task are checked when they are lowered.
    kind, buffer = aie.tile_op(program.tile).kind, bd.buffer.owner
    limits = aie.target_of(bd).limits(kind)
    if not isinstance(buffer, aie.BufferOp | aie.ExternalBufferOp):
        raise error(
            bd, "the buffer of this descriptor must be an aie.buffer or aie.external_buffer"
        )
    if (
        kind is TileKind.CORE
        and isinstance(buffer, aie.BufferOp)
        and buffer.tile is not program.tile
    ):
        raise error(bd, "the DMA of a core tile can reach only the memory of its own tile")
    for what, number in (("bd_id", bd.bd_id), ("next_bd_id", bd.next_bd_id)):
        if number is not None and not 0 <= number < limits.descriptors:
            raise error(
                bd,
                f"{what} is {number}, but this tile has descriptors 0 to {limits.descriptors - 1}",
            )
    check_burst(bd, bd.burst_length, kind)
    if isinstance(offset := bd.offset or 0, int):
        start = (buffer.address or 0) + offset * element_bits(bd.buffer.type) // 8
        if start % 4:
            raise error(bd, f"this starts at byte {start}, but a DMA moves only whole 32-bit words")
    length = _check_length(bd, limits)
    if all(isinstance(entry, int) for entry in (*bd.sizes, *bd.strides)):
        dims = [Dim(*pair) for pair in zip(bd.sizes, bd.strides, strict=True)]  # type: ignore[arg-type]
        _check_dims(bd, dims, kind, limits)
        _check_padding(bd, dims, kind, length)
    _check_iteration(bd, limits)


def _check_length(bd: aie.DMABDOp, limits: TileLimits) -> int | None:
    length = element_count(bd.buffer.type) if bd.len is None else bd.len
    if length is None:
        raise error(bd, "this descriptor needs a length, since its buffer has no fixed size")
    if not isinstance(length, int):
        return None
    length = unsigned_length(bd, length)
    words, rest = divmod(length * element_bits(bd.buffer.type), 32)
    if rest:
        raise error(
            bd, f"the length is {length} elements, which is not a whole number of 32-bit words"
        )
    if words > limits.max_length:
        message = (
            f"the length is {words} words, but this tile's DMA allows at most {limits.max_length}"
        )
        raise error(bd, message, help="move it with several descriptors")
    return length


def _check_dims(bd: aie.DMABDOp, dims: list[Dim], kind: TileKind, limits: TileLimits) -> None:
    if not dims:
        return
    if len(dims) > limits.dimensions:
        raise error(
            bd,
            f"this has {len(dims)} dimensions, and {KIND_WORDS[kind]} allows {limits.dimensions}",
        )
    if (count := element_count(bd.buffer.type)) is None:
        raise error(bd, "sizes and strides need a buffer of fixed shape")
    if (last := sum(stride * (size - 1) for size, stride in dims)) >= count:
        raise error(bd, f"these sizes and strides reach element {last} of a buffer of {count}")
    linear = kind in SHIMS and all(
        dim.size == 1 or dim.stride == math.prod(inner.size for inner in dims[level + 1 :])
        for level, dim in enumerate(dims)
    )
    for size, stride in dims:
        if not 0 < stride <= count:
            raise error(
                bd, f"a stride is {stride}, but must be from 1 to the buffer's {count} elements"
            )
        if size > _LARGEST_SIZE and not linear:
            hint = "write it as two dimensions whose sizes multiply to it"
            raise error(bd, f"a size is {size}, but can be at most {_LARGEST_SIZE}", help=hint)
    if element_bits(bd.buffer.type) != 32 and dims[-1].stride != 1:
        raise error(bd, "with elements that are not 32 bits wide, the innermost stride must be 1")


def _check_padding(bd: aie.DMABDOp, dims: list[Dim], kind: TileKind, length: int | None) -> None:
    if not (pads := bd.pad_dimensions):
        return
    if kind is not TileKind.MEMORY:
        raise error(bd, f"only a memory tile can pad, and this is {KIND_WORDS[kind]}")
    if len(pads) != len(dims):
        raise error(
            bd, f"this pads {len(pads)} dimensions, but has sizes and strides for {len(dims)}"
        )
    padded = math.prod(dim.size + sum(pad) for dim, pad in zip(dims, pads, strict=True))
    if length is not None and padded > length:
        raise error(
            bd, f"with its padding this is {padded} elements, more than its length of {length}"
        )
    if any(amount * element_bits(bd.buffer.type) % 32 for amount in pads[-1]):
        raise error(bd, "the padding of the innermost dimension must be whole 32-bit words")


def _check_iteration(bd: aie.DMABDOp, limits: TileLimits) -> None:
    if bd.iteration is None:
        return
    size, stride, current = bd.iteration
    words, rest = divmod(stride * element_bits(bd.buffer.type), 32)
    if aie.target_of(bd).arch is Arch.AIE1:
        raise error(bd, "the descriptors of this device cannot iterate")
    if not 1 <= size <= limits.max_iterations:
        raise error(
            bd, f"the iteration's size is {size}, but must be from 1 to {limits.max_iterations}"
        )
    if size > 1 and (rest or not 1 <= words <= limits.max_step):
        raise error(bd, f"the iteration's stride must be 1 to {limits.max_step} whole 32-bit words")
    if current >= size:
        raise error(bd, f"the iteration starts at {current}, but has only {size} steps")


@rule(aie.DMABDPacketOp)
def _packet(op: aie.DMABDPacketOp, scope: Scope) -> None:
    check_packet(op, Packet(op.packet_type, op.packet_id))


@rule(aie.ShimDMAAllocationOp)
def _allocation(op: aie.ShimDMAAllocationOp, scope: Scope) -> None:
    tile = op.tile.owner
    if not isinstance(tile, aie.AnyTile) or tile.kind not in SHIMS:
        raise error(op, "a shim DMA allocation must be on a shim")


@rule(aie.BDChainOp)
def _chain(op: aie.BDChainOp, scope: Scope) -> None:
    if not children(op, Operation):
        raise error(op, "a chain needs at least one descriptor")
