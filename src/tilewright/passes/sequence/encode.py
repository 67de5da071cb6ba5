"""A fully lowered sequence as the controller's instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from xdsl.ir import Operation

from tilewright.diagnostics import DesignError
from tilewright.formats import transaction as txn
from tilewright.ir import error
from tilewright.ir.builder import Symbols, body_of
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.aiex.npu import SCRATCHPAD_FUNCTIONS
from tilewright.ir.op import Scalar
from tilewright.passes.sequence.npu import absolute_address, words_of
from tilewright.target import BlockWrite, MaskWrite, Write

_WORD = 0xFFFFFFFF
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

    def address_of(write: aiex.NpuWrite32Op | aiex.NpuMaskWrite32Op) -> int:
        relative = write.buffer is not None or write.column is not None
        return absolute_address(write, symbols) if relative else word(write, write.address)

    match op:
        case aiex.NpuWrite32Op():
            return Write(address_of(op), word(op, op.value))
        case aiex.NpuMaskWrite32Op():
            return MaskWrite(address_of(op), word(op, op.value), word(op, op.mask))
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


def instructions_of(
    sequence: aie.RuntimeSequenceOp, *, fold_window: bool = True
) -> Iterator[tuple[Operation, txn.Op]]:
    device = aie.device_of(sequence)
    assert device is not None
    symbols = Symbols(device)
    for op in body_of(sequence).ops:
        if (instruction := instruction_for(op, symbols, fold_window)) is not None:
            yield op, instruction
