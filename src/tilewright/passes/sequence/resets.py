"""Setting locks and resetting channels and cores from a sequence."""

from __future__ import annotations

from tilewright.ir import error, note
from tilewright.ir.builder import Builder, Symbols, children, erase, host_ops
from tilewright.ir.chains import channels_of
from tilewright.ir.dialects import aie, aiex
from tilewright.target import Direction, MaskWrite, Tile, TileWriter


def _write_bits(at: Builder, tile: Tile, write: MaskWrite) -> None:
    offset = aie.target_of(at.origin).split_address(write.address)[1]
    at(aiex.NpuMaskWrite32Op(offset, write.value, write.mask, None, *tile))


def lower_set_locks(device: aie.DeviceOp) -> None:
    """Replaces each `aiex.set_lock` by a write to the lock's register."""
    for op in host_ops(device, aiex.SetLockOp):
        lock = op.lock.owner
        if not isinstance(lock, aie.LockOp) or lock.lockID is None:
            raise error(op, "this lock has no id yet", help="run --aie-assign-lock-ids first")
        address = TileWriter(device.target, lock.position).lock_address(lock.lockID)
        offset = device.target.split_address(address)[1]
        Builder.before(op)(aiex.NpuWrite32Op(offset, op.value, None, *lock.position))
        erase(op)


def lower_core_resets(device: aie.DeviceOp) -> None:
    """Replaces each core reset by a pulse of the core's reset bit."""
    for op in host_ops(device, aiex.CoreResetOp):
        writer = TileWriter(device.target, op.position)
        for held in (True, False):
            _write_bits(Builder.before(op), op.position, writer.reset_core(held))
        erase(op)


def lower_channel_resets(device: aie.DeviceOp) -> None:
    """Replaces each channel reset by a pulse of its reset bit; a FIFO's are started again."""
    symbols = Symbols(device)
    for rearm in host_ops(device, aiex.DmaChannelResetForOp):
        _rearm(rearm, symbols)
    for binding in children(device, aie.ObjectFifoRearmBindingOp):
        erase(binding)
    for op in host_ops(device, aiex.DmaChannelResetOp):
        writer = TileWriter(device.target, op.position)
        for held in (True, False):
            _write_bits(
                Builder.before(op),
                op.position,
                writer.reset_channel(op.direction, op.channel, held),
            )
        erase(op)


def _rearm(op: aiex.DmaChannelResetForOp, symbols: Symbols) -> None:
    binding = symbols.find(op.objfifo, aie.ObjectFifoRearmBindingOp)
    if binding is None or binding.head_bd_ids is None or binding.repeat_counts is None:
        hint = "run --aie-objectFifo-stateful-transform and --aie-assign-bd-ids first"
        raise error(op, f"the channels and descriptors of '{op.objfifo}' are not known", help=hint)
    at = Builder.before(op)
    directions = map(Direction, binding.channel_dirs)
    channels = list(zip(binding.channel_tiles, directions, binding.channel_indices, strict=True))
    for channel in channels:
        at(aiex.DmaChannelResetOp(*channel))
    for lock, value in zip(binding.locks, binding.lock_inits, strict=True):
        at(aiex.SetLockOp(lock, value))
    starts = zip(channels, binding.head_bd_ids, binding.repeat_counts, strict=True)
    for (tile, direction, index), head, repeats in starts:
        at(aiex.NpuPushQueueOp(*aie.position_of(tile), direction, index, False, repeats, head))
    erase(op)


def verify_rearm(device: aie.DeviceOp) -> None:
    """Refuses the reset of a channel if no sequence sets that channel's locks again."""
    restored = {op.lock for op in host_ops(device, aiex.SetLockOp)}
    channels = {
        (program.position, channel.direction, channel.index): channel
        for program in children(device, aie.TileDMA)
        for channel in channels_of(program)
    }
    for op in host_ops(device, aiex.DmaChannelResetOp):
        channel = channels.get((op.position, op.direction, op.channel))
        steps = channel.steps if channel else []
        for use in (use for step in steps for use in (step.acquire, step.release)):
            if use is not None and use.lock not in restored:
                raise error(
                    op,
                    "a reset leaves this channel's locks as they are, and nothing sets one of them",
                    note(use, "the channel uses it here"),
                    help="add an aiex.set_lock, or reset the whole FIFO with dma_channel_reset_for",
                )
