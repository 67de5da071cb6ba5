"""The job runner of the CERT firmware: its instructions, pages, registers and token senders."""

from __future__ import annotations

from typing import NamedTuple

from tilewright.target.device import Device
from tilewright.target.kinds import Arch, Direction, Tile, TileKind

PAGE_BYTES = 8192
FULL_PAGE_BYTES = 8000  # From here on a page is cut if it can be, to leave the assembler room.
PAGE_OVERHEAD = 32
JOB_OVERHEAD = 12  # START_JOB and END_JOB
DESCRIPTOR_BYTES = 16  # of the microcontroller's own DMA
DATA_ALIGNMENT = 16
JOB_SLOTS = 64  # A job's id, modulo this, picks its place in the page's table.
JOB_IDS = 1 << 16
REGISTERS = 24
JOB_REGISTERS = 8  # These belong to the job, and the others to its microcontroller.
LOCAL_BARRIERS = 16
REMOTE_BARRIERS = 7
PARTY_BITS = 32
OWN_ADDRESS = 0xFFFF  # In place of an argument's number: the control code's own address.
_ROW_BITS = 5


class Format(NamedTuple):
    """An instruction's size in bytes, and its operands as the assembler takes them."""

    mnemonic: str
    size: int
    operands: str = ""


_WORD = "0x{:08x}"
INSTRUCTIONS = {
    "write32": Format("WRITE_32", 12, f"{_WORD}, {_WORD}"),
    "maskwrite32": Format("MASK_WRITE_32", 16, f"{_WORD}, {_WORD}, {_WORD}"),
    "write32_d": Format("WRITE_32_D", 12, f"{{}}, {_WORD}, {_WORD}"),
    "read32": Format("READ_32", 8, f"$r{{}}, {_WORD}"),
    "read32_d": Format("READ_32_D", 4, "$r{}, $r{}"),
    "poll32": Format("POLL_32", 12, f"{_WORD}, {_WORD}"),
    "maskpoll32": Format("MASK_POLL_32", 16, f"{_WORD}, {_WORD}, {_WORD}"),
    "mov": Format("MOV", 8, f"$r{{}}, {_WORD}"),
    "add": Format("ADD", 8, f"$r{{}}, {_WORD}"),
    "apply_offset_57": Format("APPLY_OFFSET_57", 8, "@{}, {}, {}"),
    "uc_dma_write_des": Format("UC_DMA_WRITE_DES", 8, "$r{}, @{}"),
    "uc_dma_write_des_sync": Format("uC_DMA_WRITE_DES_SYNC", 4, "@{}"),
    "wait_uc_dma": Format("WAIT_UC_DMA", 4, "$r{}"),
    "wait_tcts": Format("WAIT_TCTS", 8, "{}, {}, {}"),
    "local_barrier": Format("LOCAL_BARRIER", 4, "$lb{}, {}"),
    "remote_barrier": Format("REMOTE_BARRIER", 8, "$rb{}, {}"),
    "load_pdi": Format("LOAD_PDI", 12, "{}, @{}"),
    "preempt": Format("PREEMPT", 8, "0x{:04x}, @{}, @{}"),
    "rel_acq_sync": Format("REL_ACQ_SYNC", 12, f"{_WORD}, {_WORD}"),
    "save_timestamps": Format("SAVE_TIMESTAMPS", 8, "{}"),
    "save_register": Format("SAVE_REGISTER", 12, f"{_WORD}, {{}}"),
    "sleep": Format("SLEEP", 8, "{}"),
    "yield": Format("YIELD", 4),
    "nop": Format("NOP", 4),
}

# The number that each channel signs its tokens with: receiving channels, then sending ones.
_ACTORS = {
    TileKind.CORE: ((0, 1), (6,)),
    TileKind.MEMORY: ((1, 2, 3, 4, 5, 6, 7), (16, 17, 18, 19, 20, 22, 23, 24, 25, 26)),
}
_SHIM_ACTORS = ((0, 2, 3, 4), (6, 7, 8, 9, 10, 11, 12, 13))


def microcontrollers(device: Device) -> int:
    return {Arch.AIE1: 0, Arch.AIE2PS: device.columns}.get(device.arch, 1)


def tile_id(tile: Tile) -> int:
    return tile.column << _ROW_BITS | tile.row


def tile_with_id(number: int) -> Tile:
    return Tile(*divmod(number, 1 << _ROW_BITS))


def actors(device: Device, tile: Tile) -> dict[tuple[Direction, int], int]:
    """By direction and number, the channels of `tile` whose tokens a job can wait for."""
    if not device.contains(tile):
        return {}
    numbers = _ACTORS.get(device.kind(tile), _SHIM_ACTORS)
    return {
        (direction, channel): actor
        for direction, row in zip((Direction.S2MM, Direction.MM2S), numbers, strict=True)
        for channel, actor in enumerate(row)
    }
