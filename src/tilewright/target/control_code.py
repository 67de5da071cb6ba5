"""The job runner of the CERT firmware: its instructions, pages, registers and token senders."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from tilewright.target.device import Device
from tilewright.target.kinds import Arch, Tile, TileKind

PAGE_BYTES = 8192
FULL_PAGE_BYTES = 8000  # From here on a page is cut if it can be, to leave the assembler room.
HEADER_BYTES = 16  # A page's pointers count from the end of its header.
PAGE_OVERHEAD = 32  # the header, EOF, and the most padding before the data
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
ARGUMENTS = 1 << 15
_ROW_BITS = 5


class Operand(Enum):
    NUMBER = auto()
    WORD = auto()  # a number that reads best in hexadecimal
    POINT = auto()  # the id of a preemption point
    REGISTER = auto()
    LOCAL_BARRIER = auto()
    REMOTE_BARRIER = auto()  # stored plus one
    ARGUMENT = auto()  # stored as the place of its low word in the list of arguments
    CHAIN = auto()  # this and the next point into the page's data
    TABLE = auto()
    SECTION = auto()  # the number of its first page


class Format(NamedTuple):
    """`fields` follow the opcode and a zero byte, in the notation of `struct`."""

    mnemonic: str
    opcode: int
    fields: str = "2x"
    operands: tuple[Operand, ...] = ()

    @property
    def layout(self) -> str:
        return f"<Bx{self.fields}"

    @property
    def size(self) -> int:
        return struct.calcsize(self.layout)

    @property
    def limits(self) -> list[int]:
        """One more than the most that each field holds."""
        return [1 << 8 * struct.calcsize(f"<{code}") for code in self.fields if code in "BHI"]


_N, _W, _R, _SECTION = Operand.NUMBER, Operand.WORD, Operand.REGISTER, Operand.SECTION
INSTRUCTIONS = {
    # The second field of these three is the job's size, which the assembler fills in.
    "start_job": Format("START_JOB", 0x00, "HH2x", (_N,)),
    "start_job_deferred": Format("START_JOB_DEFERRED", 0x17, "HH2x", (_N,)),
    "start_cond_job_preempt": Format("START_COND_JOB_PREEMPT", 0x1F, "HH2x", (_N,)),
    "end_job": Format("END_JOB", 0x07),
    "eof": Format("EOF", 0xFF),
    "launch_job": Format("LAUNCH_JOB", 0x18, "H", (_N,)),
    "write32": Format("WRITE_32", 0x05, "2xII", (_W, _W)),
    "maskwrite32": Format("MASK_WRITE_32", 0x03, "2xIII", (_W, _W, _W)),
    "write32_d": Format("WRITE_32_D", 0x0B, "BxII", (_N, _W, _W)),
    "read32": Format("READ_32", 0x0C, "BxI", (_R, _W)),
    "read32_d": Format("READ_32_D", 0x0D, "BB", (_R, _R)),
    "poll32": Format("POLL_32", 0x13, "2xII", (_W, _W)),
    "maskpoll32": Format("MASK_POLL_32", 0x14, "2xIII", (_W, _W, _W)),
    "mov": Format("MOV", 0x10, "BxI", (_R, _W)),
    "add": Format("ADD", 0x0F, "BxI", (_R, _W)),
    "apply_offset_57": Format(
        "APPLY_OFFSET_57", 0x0E, "HHH", (Operand.TABLE, _N, Operand.ARGUMENT)
    ),
    "uc_dma_write_des": Format("UC_DMA_WRITE_DES", 0x01, "BxH2x", (_R, Operand.CHAIN)),
    "uc_dma_write_des_sync": Format("uC_DMA_WRITE_DES_SYNC", 0x09, "H", (Operand.CHAIN,)),
    "wait_uc_dma": Format("WAIT_UC_DMA", 0x02, "Bx", (_R,)),
    "wait_tcts": Format("WAIT_TCTS", 0x06, "HBxBx", (_N, _N, _N)),
    "local_barrier": Format("LOCAL_BARRIER", 0x11, "BB", (Operand.LOCAL_BARRIER, _N)),
    "remote_barrier": Format("REMOTE_BARRIER", 0x12, "BxI", (Operand.REMOTE_BARRIER, _N)),
    "load_pdi": Format("LOAD_PDI", 0x1A, "2xIH2x", (_N, _SECTION)),
    "load_cores": Format("LOAD_CORES", 0x04, "2xIH2x", (_N, _SECTION)),
    "load_cores_cp": Format("LOAD_CORES_CP", 0x20, "2xI", (_N,)),
    "load_last_pdi": Format("LOAD_LAST_PDI", 0x1B),
    "preempt": Format("PREEMPT", 0x19, "HHH", (Operand.POINT, _SECTION, _SECTION)),
    "rel_acq_sync": Format("REL_ACQ_SYNC", 0x21, "2xII", (_W, _W)),
    "save_timestamps": Format("SAVE_TIMESTAMPS", 0x1C, "2xI", (_N,)),
    "save_register": Format("SAVE_REGISTER", 0x1E, "2xII", (_W, _N)),
    "sleep": Format("SLEEP", 0x1D, "2xI", (_N,)),
    "trace": Format("TRACE", 0x15, "H", (_N,)),
    "yield": Format("YIELD", 0x08),
    "nop": Format("NOP", 0x16),
}
JOB_STARTS = ("start_job", "start_job_deferred", "start_cond_job_preempt")
LOADS = ("load_pdi", "load_cores")

#: What sends tokens. The position is the direction by which `aiex.npu.sync` names it.
SENDERS = ("S2MM", "MM2S", "CTRL_MM2S", "TRACE_S2MM", "CORE")
TILE_PREFIXES = {TileKind.SHIM: "SHIM", TileKind.MEMORY: "MEM", TileKind.CORE: "TILE"}


class Target(NamedTuple):
    """One of the assembler's architectures.

    A shim's descriptor has the low half of its address in word 1, and the rest in `high_word`.
    `actors` gives the number that each channel signs its tokens with, in the order of `SENDERS`.
    """

    name: str
    descriptor_words: int
    high_word: int
    high_mask: int
    preempts: bool
    actors: Mapping[TileKind, tuple[tuple[int, ...], ...]]


_MEMORY_SENDERS = (16, 17, 18, 19, 20, 22, 23, 24, 25, 26)
AIE2PS = Target(
    *("aie2ps", 9, 2, 0xFFFF, False),
    {
        TileKind.SHIM: ((0, 1), (6, 7)),
        TileKind.MEMORY: (tuple(range(6)), tuple(range(6, 12))),
        TileKind.CORE: ((0, 1), (6, 7), (), (), (15,)),
    },
)
AIE4 = Target(
    *("aie4", 9, 0, 0x1FFFFFF, True),
    {
        TileKind.SHIM: ((0, 2), (6, 7, 8, 9), (16, 17), (1,)),
        TileKind.MEMORY: (tuple(range(8)), _MEMORY_SENDERS),
        TileKind.CORE: ((0, 1), (6,), (), (), (15,)),
    },
)
#: The older arrays, for which mlir-aie writes control code that names no architecture.
UNNAMED = Target(
    *("", 8, 2, 0xFFFF, True),
    {
        TileKind.SHIM: ((0, 2, 3, 4), tuple(range(6, 14))),
        TileKind.MEMORY: (tuple(range(8)), _MEMORY_SENDERS),
        TileKind.CORE: ((0, 1), (6,)),
    },
)
TARGETS = {target.name: target for target in (AIE2PS, AIE4)}
#: The device that stands for an architecture, where a file names no other.
DEVICE_NAMES = {"aie2ps": "xcve3858", "aie4": "npu3"}


def target_of(device: Device) -> Target:
    return TARGETS.get(device.arch, UNNAMED)


def microcontrollers(device: Device) -> int:
    counts = {Arch.AIE1: 0, Arch.AIE2PS: device.columns, Arch.AIE4: 2 * device.columns}
    return counts.get(device.arch, 1)


def tile_id(tile: Tile) -> int:
    return tile.column << _ROW_BITS | tile.row


def tile_with_id(number: int) -> Tile:
    return Tile(*divmod(number, 1 << _ROW_BITS))


def actors(device: Device, tile: Tile) -> dict[tuple[int, int], int]:
    """By direction and number, the channels of `tile` whose tokens a job can wait for."""
    if not device.contains(tile):
        return {}
    rows = target_of(device).actors
    return {
        (direction, channel): actor
        for direction, row in enumerate(rows.get(device.kind(tile), rows[TileKind.SHIM]))
        for channel, actor in enumerate(row)
    }
