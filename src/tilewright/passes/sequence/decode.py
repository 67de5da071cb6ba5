"""Register writes and other instructions, back as the ops of a sequence."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from tilewright.diagnostics import InputError
from tilewright.formats import transaction as txn
from tilewright.formats.control_packets import MAX_WORDS
from tilewright.ir.builder import Builder, Symbols
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.aiex.npu import SCRATCHPAD_FUNCTIONS
from tilewright.passes.configuration import Sourced
from tilewright.passes.sequence.npu import WordTables
from tilewright.target import BlockWrite, MaskWrite, Write, npu_with


def _op_for(instruction: txn.Op, at: Builder, tables: WordTables) -> Operation:
    match instruction:
        case Write(address, value):
            return aiex.NpuWrite32Op(address, value)
        case MaskWrite(address, value, mask):
            return aiex.NpuMaskWrite32Op(address, value, mask)
        case txn.MaskPoll(address, value, mask):
            return aiex.NpuMaskPollOp(address, value, mask)
        case BlockWrite(address, words):
            return aiex.NpuBlockWriteOp(address, tables.value(at, words))
        case txn.Sync(column, row, direction, channel, columns, rows):
            return aiex.NpuSyncOp(column, row, direction, channel, columns, rows)
        case txn.AddressPatch(address, argument, offset):
            return aiex.NpuAddressPatchOp(address, None, argument, offset)
        case txn.LoadPdi(number, size, address):
            return aiex.NpuLoadPdiOp(None, number, size, address)
        case txn.Preempt(level):
            return aiex.NpuPreemptOp(level)
        case txn.CreateScratchpad(size, usage):
            return aiex.NpuCreateScratchpadOp(size, usage)
        case txn.UpdateRegister(address, index, function, argument):
            return aiex.NpuUpdateFromScratchpadOp(
                index, SCRATCHPAD_FUNCTIONS[function], argument, address
            )
    raise InputError(f"no op stands for the instruction {instruction}")


def insert_writes(at: Builder, writes: Iterable[tuple[Operation, txn.Op]], prefix: str) -> None:
    """Inserts an op for each instruction, with the line of the op that comes with it."""
    parent = at.block.parent_op()
    device = aie.device_of(parent) if parent else None
    assert device is not None
    tables = WordTables(device, Symbols(device), prefix)
    for origin, instruction in writes:
        here = Builder(at.block, at.following, origin)
        here(_op_for(instruction, here, tables))


def insert_control_packets(at: Builder, writes: Iterable[Sourced]) -> None:
    """A packet writes whole words, so a masked write keeps what earlier packets put there."""
    written: dict[int, int] = {}
    for origin, write in writes:
        if isinstance(write, BlockWrite):
            words = write.words
        else:
            mask = write.mask if isinstance(write, MaskWrite) else 0xFFFFFFFF
            words = (written.get(write.address, 0) & ~mask | write.value & (mask or 1),)
            written[write.address] = words[0]
        for start in range(0, len(words), MAX_WORDS):
            part = words[start : start + MAX_WORDS]
            packet = aiex.NpuControlPacketOp(write.address + 4 * start, None, 0, 0, part)
            Builder(at.block, at.following, origin)(packet)


def module_from_transaction(data: bytes) -> ModuleOp:
    stream = txn.Transaction.from_bytes(data)
    try:
        target = npu_with(stream.family or "", stream.columns)
    except ValueError:
        raise InputError("the instructions are for a device that is not an NPU") from None
    sequence = aie.RuntimeSequenceOp("configure")
    device = aie.DeviceOp(target.name, body=[sequence])
    instructions = ((sequence, op) for op in stream.ops if not isinstance(op, txn.NoOp))
    insert_writes(
        Builder.at_end(sequence.body.block, sequence), instructions, "config_blockwrite_data"
    )
    return ModuleOp([device])
