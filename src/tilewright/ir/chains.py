"""Reading DMA programs: a tile's channels, and the chain of descriptors that each follows."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Block

from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction, Packet
from tilewright.target import Direction


class Step(NamedTuple):
    """A descriptor with the rest of its block, and the descriptor that runs after it."""

    bd: aie.DMABDOp
    acquire: aie.UseLockOp | None
    release: aie.UseLockOp | None
    packet: Packet | None
    following: aie.DMABDOp | None


class Channel(NamedTuple):
    op: aie.DMAStartOp | aie.DMAOp
    direction: Direction
    index: int  # type: ignore[assignment]
    steps: list[Step]


def descriptor_in(block: Block | None) -> aie.DMABDOp | None:
    return next((op for op in block.ops if isinstance(op, aie.DMABDOp)), None) if block else None


def step_in(block: Block, following: Block | None) -> Step | None:
    if (bd := descriptor_in(block)) is None:
        return None
    acquire = release = None
    packet = bd.packet
    for op in block.ops:
        if isinstance(op, aie.UseLockOp):
            acquire, release = (acquire, op) if op.action is LockAction.Release else (op, release)
        elif isinstance(op, aie.DMABDPacketOp):
            packet = packet or Packet(op.packet_type, op.packet_id)
    return Step(bd, acquire, release, packet, descriptor_in(following))


def chain_from(head: Block) -> list[Step]:
    """The steps from `head` on, until the chain ends or comes round to one of them."""
    steps: dict[Block, Step] = {}
    block: Block | None = head
    while block is not None and block not in steps:
        following = block.last_op.dest if isinstance(block.last_op, aie.NextBDOp) else None
        if (step := step_in(block, following)) is None:
            break
        steps[block], block = step, following
    return list(steps.values())


def channels_of(program: aie.TileDMA) -> list[Channel]:
    channels = [
        Channel(op, op.channel_dir, op.channel_index, chain_from(op.dest))
        for op in children(program, aie.DMAStartOp)
    ]
    for op in children(program, aie.DMAOp):
        blocks = [region.blocks[0] for region in op.bds]
        following = [*blocks[1:], blocks[0] if op.loop else None] if blocks else []
        steps = list(filter(None, map(step_in, blocks, following)))
        channels.append(Channel(op, op.channel_dir, op.channel_index, steps))
    return channels
