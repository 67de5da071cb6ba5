"""A fully lowered sequence as the controller's instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError, Location
from tilewright.formats import transaction as txn
from tilewright.ir import error, location_of
from tilewright.ir.builder import Symbols, body_of
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.aiex.npu import SCRATCHPAD_FUNCTIONS
from tilewright.ir.fields import Scalar
from tilewright.ir.rolls import moved_down, rows_of, steps_of
from tilewright.passes.sequence.npu import absolute_address, words_of
from tilewright.target import BlockWrite, MaskWrite, TileKind, Write
from tilewright.target.descriptor import LAYOUTS

_WORD = 0xFFFFFFFF
_ADDRESS_WORD = LAYOUTS[TileKind.SHIM].address_word
_CHECKED_ALREADY = aiex.NpuAssertBdFieldOp | aiex.NpuAssertBdDivisibleOp | aiex.NpuControlPacketOp


def _only_at_run_time(op: Operation) -> DesignError:
    hint = "use aie-translate --aie-npu-to-cpp, which builds the instructions at run time"
    return error(op, "this needs a run-time value, so it has no fixed instruction", help=hint)


def _word(op: Operation, value: Scalar) -> int:
    if not isinstance(value, int):
        raise _only_at_run_time(op)
    return value & _WORD


def window_offset(argument: int, fold_window: bool) -> int:
    """The firmware moves only its first arguments into the device's window on host memory."""
    return txn.HOST_WINDOW if fold_window and argument >= txn.TRANSLATED_ARGUMENTS else 0


def instruction_for(
    op: Operation,
    symbols: Symbols,
    fold_window: bool,
    word: Callable[[Operation, Scalar], int] = _word,
) -> txn.Op | None:
    """None for an op that only supplies a value. `word` turns each scalar into a word."""

    def address_of(write: aiex.NpuWrite32Op | aiex.NpuMaskWrite32Op | aiex.NpuMaskPollOp) -> int:
        relative = write.buffer is not None or write.column is not None
        return absolute_address(write, symbols) if relative else word(write, write.address)

    match op:
        case aiex.NpuWrite32Op():
            return Write(address_of(op), word(op, op.value))
        case aiex.NpuMaskWrite32Op():
            return MaskWrite(address_of(op), word(op, op.value), word(op, op.mask))
        case aiex.NpuMaskPollOp():
            return txn.MaskPoll(address_of(op), word(op, op.value), word(op, op.mask))
        case aiex.NpuBlockWriteOp():
            address = absolute_address(op, symbols)
            return BlockWrite(address, words_of(op, symbols), op.column or 0, op.row or 0)
        case aiex.NpuSyncOp():
            place = (op.column, op.row, op.direction, op.channel, op.column_num, op.row_num)
            return txn.Sync(*(word(op, value) for value in place))
        case aiex.NpuAddressPatchOp():
            offset = word(op, op.arg_plus) + window_offset(op.arg_idx, fold_window)
            return txn.AddressPatch(word(op, op.addr_val or op.addr), op.arg_idx, offset & _WORD)
        case aiex.NpuLoadPdiOp():
            return txn.LoadPdi(op.id, op.size, op.address)
        case aiex.NpuPreemptOp():
            return txn.Preempt(op.level)
        case aiex.NpuCreateScratchpadOp():
            return txn.CreateScratchpad(op.size, op.usage_type)
        case aiex.NpuUpdateFromScratchpadOp():
            function = SCRATCHPAD_FUNCTIONS.index(op.func)
            return txn.UpdateRegister(
                absolute_address(op, symbols), op.state_table_idx, function, op.func_arg
            )
    if op.name.startswith("scf."):
        raise _only_at_run_time(op)
    if op.name.startswith("aiex.") and not isinstance(op, _CHECKED_ALREADY):
        raise error(op, f"{op.name} is not an instruction, and must be lowered first")
    return None


class Encoded(NamedTuple):
    instruction: txn.Op
    origin: Operation
    location: Location | None


class _Step:
    """The instructions of a roll's step, and which of their words say where its transfer is."""

    def __init__(self, marker: Any, instructions: list[Encoded]) -> None:
        self.instructions, self._element_bits = instructions, marker.element_bits
        self.ops = txn.EncodedOps.of(each.instruction for each in instructions)
        self.locations = [each.location for each in instructions]
        self.places: list[int] = []
        self._offsets: list[tuple[int, Location | None]] = []
        self._short_writes: list[Location | None] = []
        for start, (op, origin, location) in zip(self.ops.starts, instructions, strict=False):
            if isinstance(op, txn.AddressPatch):
                self.places.append(start + txn.PATCH_OFFSET_WORD)
                self._offsets.append((getattr(origin, "arg_plus", 0) % (1 << 32), location))
            elif isinstance(op, BlockWrite) and marker.moves_descriptors:
                self.places.append(start + txn.BLOCK_DATA_WORD + _ADDRESS_WORD)
                self._short_writes += [location] * (len(op.words) <= _ADDRESS_WORD)

    def add_turn(self, ops: txn.EncodedOps, elements: int, lines: int) -> None:
        """Adds the instructions to `ops`, with their transfer `elements` further on."""
        if not (bits := elements * self._element_bits):
            return ops.append_moved(self.ops, (), 0)
        for location in self._short_writes:
            message = "this block write is too short for a descriptor"
            raise DesignError(message, moved_down(location, lines))
        for offset, location in self._offsets:
            if bits % 32 or not 0 <= offset + bits // 8 <= _WORD:
                message = "a transfer must start at a whole word in its buffer's first 4 GiB"
                raise DesignError(message, moved_down(location, lines))
        return ops.append_moved(self.ops, self.places, bits // 8)

    def locations_in_turn(self, lines: int) -> list[Location | None]:
        if not lines:
            return self.locations
        moved = {each: moved_down(each, lines) for each in set(self.locations)}
        return [moved[each] for each in self.locations]


def _parts(
    sequence: aie.RuntimeSequenceOp, fold_window: bool
) -> Iterator[Encoded | Iterator[tuple[_Step, int, int]]]:
    """Each instruction, or for a roll its rows."""
    device = aie.device_of(sequence)
    assert device is not None
    symbols = Symbols(device)

    def encode(ops: Iterable[Operation]) -> Iterator[Encoded]:
        for op in ops:
            if (instruction := instruction_for(op, symbols, fold_window)) is not None:
                yield Encoded(instruction, op, location_of(op))

    def rows(rolled: aiex.RolledOp) -> Iterator[tuple[_Step, int, int]]:
        steps = [_Step(marker, list(encode(ops))) for marker, *ops in steps_of(rolled)]
        return ((steps[step], elements, lines) for step, elements, lines in rows_of(rolled))

    for op in body_of(sequence).ops:
        yield from [rows(op)] if isinstance(op, aiex.RolledOp) else encode([op])


def instructions_of(
    sequence: aie.RuntimeSequenceOp, *, fold_window: bool = True
) -> Iterator[Encoded]:
    for part in _parts(sequence, fold_window):
        if isinstance(part, Encoded):
            yield part
            continue
        for step, elements, lines in part:
            step.add_turn(ops := txn.EncodedOps.of(()), elements, lines)
            origins = (each.origin for each in step.instructions)
            yield from map(Encoded, ops, origins, step.locations_in_turn(lines))


def stream_of(
    sequence: aie.RuntimeSequenceOp, fold_window: bool
) -> tuple[txn.EncodedOps, list[Location | None]]:
    """The same instructions and their lines, with no object made for each."""
    ops = txn.EncodedOps.of(())
    locations: list[Location | None] = []
    for part in _parts(sequence, fold_window):
        if isinstance(part, Encoded):
            ops.append(part.instruction)
            locations.append(part.location)
            continue
        for step, elements, lines in part:
            step.add_turn(ops, elements, lines)
            locations += step.locations_in_turn(lines)
    return ops, locations
