"""`--aie-assign-lock-ids` and `--aie-assign-bd-ids`."""

from __future__ import annotations

from collections import defaultdict

from tilewright.ir import error, note
from tilewright.ir.builder import children, descendants
from tilewright.ir.chains import channels_of
from tilewright.ir.dialects import aie
from tilewright.target import Tile


def assign_lock_ids(device: aie.DeviceOp) -> None:
    """Gives each lock without an id the lowest that is free on its tile."""
    locks = descendants(device, aie.LockOp)
    owners: dict[Tile, dict[int, aie.LockOp]] = defaultdict(dict)
    for lock in sorted(locks, key=lambda op: op.lockID is None):
        taken, count = owners[lock.position], device.target.limits(lock.position).locks
        if lock.lockID is None:
            lock.lockID = next((number for number in range(count) if number not in taken), None)
        if lock.lockID is None:
            needed = sum(other.position == lock.position for other in locks)
            message = f"tile {lock.position} needs {needed} locks, and has {count}"
            raise error(lock, message, help="each FIFO end takes two; move some to another tile")
        if (first := taken.setdefault(lock.lockID, lock)) is not lock:
            message = f"two locks of tile {lock.position} have the id {lock.lockID}"
            raise error(lock, message, note(first, "this is the other"))


def assign_descriptor_ids(device: aie.DeviceOp) -> None:
    """Numbers the descriptors of the tiles' own DMA programs, and links each to the next."""
    taken: dict[Tile, set[int | None]] = defaultdict(set)
    programs = children(device, aie.TileDMA)
    for program in programs:
        taken[program.position].update(bd.bd_id for bd in descendants(program, aie.DMABDOp))
    heads = {}
    for program in programs:
        tile = program.position
        for channel in channels_of(program):
            usable = device.target.descriptors_for(tile, channel.index)
            for step in channel.steps:
                if step.bd.bd_id is None:
                    step.bd.bd_id = next((n for n in usable if n not in taken[tile]), None)
                if step.bd.bd_id is None:
                    message = (
                        f"tile {tile} is out of descriptors: {channel.direction.name} channel "
                        f"{channel.index} can use {len(usable)}, shared with other channels"
                    )
                    raise error(step.bd, message, help="lower a FIFO's depth or repeat count")
                taken[tile].add(step.bd.bd_id)
            for step in channel.steps:
                if step.following is not None:
                    step.bd.next_bd_id = step.following.bd_id
            heads[tile, channel.direction, channel.index] = channel
    for binding in children(device, aie.ObjectFifoRearmBindingOp):
        tiles = map(aie.position_of, binding.channel_tiles)
        keys = list(zip(tiles, binding.channel_dirs, binding.channel_indices, strict=True))
        if binding.head_bd_ids is None and all(key in heads for key in keys):
            channels = [heads[key] for key in keys]  # type: ignore[index]
            binding.head_bd_ids = tuple(channel.steps[0].bd.bd_id or 0 for channel in channels)
            binding.repeat_counts = tuple(channel.op.repeat_count for channel in channels)
