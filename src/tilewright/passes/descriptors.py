"""The fields of a descriptor that name other things: its buffer, its locks and its packet."""

from __future__ import annotations

from tilewright.ir import error
from tilewright.ir.chains import Step
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import LockAction, Packet
from tilewright.ir.fitting import Fields, Fitter, known
from tilewright.ir.types import element_bits
from tilewright.target import Tile, TileKind


def fitter_for(bd: aie.DMABDOp, tile: Tile) -> Fitter:
    return Fitter(bd, aie.target_of(bd), tile, element_bits(bd.buffer.type))


def packet_fields(packet: Packet | None) -> Fields:
    if packet is None:
        return {}
    return {"packet_enable": 1, "packet_id": packet.pkt_id, "packet_type": packet.pkt_type}


def lock_number(use: aie.UseLockOp, tile: Tile) -> int:
    """The number by which the DMA of `tile` knows a lock."""
    lock, target = use.lock.owner, aie.target_of(use)
    if not isinstance(lock, aie.LockOp) or lock.lockID is None:
        raise error(use, "this lock has no id yet", help="run --aie-assign-lock-ids first")
    base = 0 if lock.position == tile else None
    if target.kind(tile) is TileKind.MEMORY:
        base = target.lock_base(tile, lock.position)
    if base is None:
        raise error(use, f"the DMA of tile {tile} cannot reach a lock of tile {lock.position}")
    return base + lock.lockID


def lock_fields(step: Step, tile: Tile) -> Fields:
    fields: Fields = {}
    most = aie.target_of(step.bd).limits(tile).max_lock_value
    for use in filter(None, (step.acquire, step.release)):
        value = known(use, "the value of a descriptor's lock", use.value)
        if abs(value) > most:
            raise error(use, f"this lock value is {value}, but locks count only to {most}")
        if use.action is LockAction.Release:
            fields |= {"release_id": lock_number(use, tile), "release_value": value}
        else:
            fields |= {"acquire_id": lock_number(use, tile), "acquire_enable": int(use.acq_en)}
            fields["acquire_value"] = value if use.action is LockAction.Acquire else -value
    return fields


def buffer_address(bd: aie.DMABDOp, tile: Tile) -> int:
    """The address of a descriptor's first word, as the DMA of `tile` sees it."""
    buffer, target = bd.buffer.owner, aie.target_of(bd)
    offset = 4 * fitter_for(bd, tile).words("the offset", known(bd, "the offset", bd.offset or 0))
    if isinstance(buffer, aie.ExternalBufferOp):
        return (buffer.address or 0) + offset
    if not isinstance(buffer, aie.BufferOp):
        raise error(bd, "a descriptor's buffer must be an aie.buffer, or an argument of a sequence")
    if buffer.address is None:
        hint = "run --aie-assign-buffer-addresses first"
        raise error(bd, "the buffer of this descriptor has no address yet", help=hint)
    base = 0 if buffer.position == tile else None
    if target.kind(tile) is TileKind.MEMORY:
        base = target.memory_base(tile, buffer.position)
    if base is None:
        raise error(bd, f"the DMA of tile {tile} cannot reach the memory of tile {buffer.position}")
    return base + buffer.address + offset
