"""Lowers a transaction stream or a PDI to the engine's ops, checking every address on the way."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache

from tilewright.formats import transaction
from tilewright.formats.binary import WORD_MASK
from tilewright.formats.pdi import read_pdi
from tilewright.formats.transaction import (
    HOST_WINDOW,
    TRANSLATED_ARGUMENTS,
    AddressPatch,
    CustomOp,
    EncodedOps,
    MaskPoll,
    NoOp,
    Preempt,
    Sync,
    Transaction,
    decode_op,
)
from tilewright.sim.engine.protocol import MAX_REGIONS, Op, Slot
from tilewright.target import BlockWrite, Device, MaskWrite, Tile, TileKind, Write, register_at
from tilewright.target.registers import (
    BLOCKS,
    DESCRIPTOR_STRIDE,
    PROGRAM_MEMORY,
    module_registers,
)

_UNMODELLED_REGISTERS = ("Enable_Events", "Reset_Event", "Debug_Control0", "AIE_Tile_Column_Reset")
_UNMODELLED_FIELDS = ("Memory_Zeroisation", "Pause_Mem", "Pause_Stream")
_REMEMBERED_OPS = 4096


class RefusedOp(Exception):
    """An op that no hardware could run, or (`kind` "unmodelled") that this model cannot."""

    def __init__(self, message: str, kind: str = "out-of-bounds") -> None:
        super().__init__(message)
        self.kind = kind
        self.op = -1


@dataclass(eq=False, repr=False)
class Program:
    """The engine's ops. `asked` holds those that it hands back to Python, by their number."""

    device: Device
    folded: bool = False  # later arguments' offsets include the host window
    ops: array[int] = field(default_factory=lambda: array("I"))
    asked: dict[int, transaction.Op] = field(default_factory=dict)
    arguments: int = 0
    watches_cores: bool = False  # It lets a trace or a counter look at a core's instructions.
    _checked: set[tuple[int, int]] = field(default_factory=set)
    _unmodelled: dict[int, tuple[Tile, str, int]] = field(default_factory=dict)

    def extend(self, ops: Iterable[transaction.Op]) -> Program:
        for number, op in enumerate(ops):
            self._add_numbered(number, op)
        return self

    def extend_encoded(self, ops: EncodedOps) -> Program:
        """The same. A long stream repeats a few ops, and each of those is lowered once."""
        lowered: dict[bytes, array[int]] = {}
        for number, words in enumerate(ops.each_encoded()):
            start = len(self.ops)
            if (known := lowered.get(key := words.tobytes())) is not None:
                self.ops += known
                self.ops[start + 1] = number
                continue
            self._add_numbered(number, op := decode_op(words))
            if len(lowered) < _REMEMBERED_OPS and _is_one_op(op):
                lowered[key] = self.ops[start:]
        return self

    def _add_numbered(self, number: int, op: transaction.Op) -> None:
        try:
            self._add(number, op)
        except RefusedOp as refusal:
            refusal.op = number
            raise

    def _add(self, number: int, op: transaction.Op) -> None:
        match op:
            case Write():
                self.ops.extend((Op.WRITE, number, self.checked(op.address, 1), 1, op.value))
                self._check_effect(op.address, op.value)
            case BlockWrite():
                count = len(op.words)
                self.ops.extend((Op.WRITE, number, self.checked(op.address, count), count))
                self.ops.extend(op.words)
            case MaskWrite() | MaskPoll():
                code = Op.MASK_WRITE if isinstance(op, MaskWrite) else Op.POLL
                self.ops.extend((code, number, self.checked(op.address, 1), op.value, op.mask))
                self._check_effect(op.address, op.value & op.mask)
            case AddressPatch():
                self._add_patch(number, op)
            case Sync():
                for column in range(op.column, op.column + op.columns):
                    for row in range(op.row, op.row + op.rows):
                        self.ops.extend((Op.SYNC, number, self._channel(Tile(column, row), op)))
            case NoOp() | Preempt():  # Nothing else ever wants the array.
                pass
            case CustomOp():
                message = f"the simulator does not model the firmware's op {op.opcode:#x}"
                raise RefusedOp(message, "unmodelled")
            case _:
                self.asked[number] = op
                self.ops.extend((Op.ASK, number, number))

    def _check_effect(self, address: int, value: int) -> None:
        if address not in self._unmodelled:
            tile, offset = self.device.split_address(address)
            self._unmodelled[address] = tile, *_unmodelled_bits(self.device.kind(tile), offset)
        tile, name, bits = self._unmodelled[address]
        if value & bits:
            message = f"the simulator does not model what {name} of tile {tile} does"
            raise RefusedOp(message, "unmodelled")

    def _add_patch(self, number: int, op: AddressPatch) -> None:
        if op.argument >= MAX_REGIONS // 2:
            raise RefusedOp(f"a transfer uses argument {op.argument}, and no kernel has so many")
        offset = op.offset
        if self.folded and op.argument >= TRANSLATED_ARGUMENTS:
            offset -= HOST_WINDOW
        self.arguments = max(self.arguments, op.argument + 1)
        place = (Op.PATCH, number, self.checked(op.address, 2), op.argument)
        self.ops.extend((*place, offset & WORD_MASK, offset >> 32 & WORD_MASK))

    def _channel(self, tile: Tile, op: Sync) -> int:
        known = self.device.contains(tile) and op.channel < self.device.limits(tile).channels
        if not known or op.direction > 1:
            raise RefusedOp(
                f"a wait names channel {op.channel} of tile {tile}, which has none such"
            )
        first = Slot.MM2S if op.direction else Slot.S2MM
        return Slot.COUNT * (tile.column * self.device.rows + tile.row) + first + op.channel

    def checked(self, address: int, count: int) -> int:
        if (address, count) not in self._checked:
            _check_access(self.device, address, count)
            self._checked.add((address, count))
            tile, offset = self.device.split_address(address)
            if self.device.kind(tile) is TileKind.CORE:
                self.watches_cores |= any(0 <= at - offset < 4 * count for at in _watching())
        return address


def _is_one_op(op: transaction.Op) -> bool:
    """Whether it gives one op of the engine's, which has its number in just one place."""
    if isinstance(op, Sync):
        return op.columns == op.rows == 1
    return isinstance(op, (Write, BlockWrite, MaskWrite))


@cache
def _watching() -> list[int]:
    """With the processor bus, a core can set up its own counters."""
    names = ("Trace_Control0", "Performance_Control0", "Performance_Control1", "Core_Processor_Bus")
    return [module_registers("core")[name].offset for name in names]


def _unmodelled_bits(kind: TileKind, offset: int) -> tuple[str, int]:
    """The register there, and its bits that would change a run, and here would not."""
    if (register := register_at(kind, offset)) is None:
        return "", 0
    name = register.name
    fields = register.fields.values() if name.startswith(("DMA_S", "DMA_M", "Mem")) else ()
    bits = sum(f.mask for f in fields if f.name in _UNMODELLED_FIELDS)
    return name, WORD_MASK if name in _UNMODELLED_REGISTERS else bits


def _check_access(device: Device, address: int, count: int) -> None:
    tile, offset = device.split_address(address)
    if not device.contains(tile):
        raise RefusedOp(
            f"address {address:#x} is in tile {tile}, outside the design's "
            f"{device.columns} columns and {device.rows} rows"
        )
    if offset % 4:
        raise RefusedOp(f"offset {offset:#x} of tile {tile} is not a multiple of 4", "misaligned")
    kind, limits, end = device.kind(tile), device.limits(tile), offset + 4 * count
    plain = (
        (0, limits.memory_size),
        (PROGRAM_MEMORY, limits.program_size),
        (BLOCKS[kind].descriptors, DESCRIPTOR_STRIDE * limits.descriptors),
    )
    if any(base <= offset and end <= base + size for base, size in plain):
        return
    if offset < limits.memory_size:
        raise RefusedOp(f"{4 * count} bytes at {offset:#x} run past the memory of tile {tile}")
    for at in range(offset, end, 4):
        if register_at(kind, at) is None:
            message = f"the simulator has no register at offset {at:#x} of tile {tile}"
            raise RefusedOp(message, "unmodelled")


@lru_cache(maxsize=64)
def lower_configuration(device: Device, pdi: bytes) -> Program:
    commands = read_pdi(pdi)
    if any(isinstance(command, MaskPoll) for command in commands):
        raise RefusedOp("the simulator does not model polling in a PDI", "unmodelled")
    return Program(device).extend(commands)


@lru_cache(maxsize=64)
def lower_instructions(device: Device, instructions: bytes, folded: bool) -> Program:
    stream = Transaction.from_bytes(instructions)
    if stream.family != device.family:
        raise RefusedOp(
            f"the instructions were compiled for {stream.family or 'another device'}, and the "
            f"simulated device is {device.family}; TILEWRIGHT_DEVICE chooses it",
            "wrong-device",
        )
    return Program(device, folded).extend_encoded(EncodedOps.of(stream.ops))
