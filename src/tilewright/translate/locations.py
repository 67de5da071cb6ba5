"""The source line of each instruction of a sequence, for JSON."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import NameLoc

from tilewright.formats import transaction as txn
from tilewright.ir.dialects import aie
from tilewright.passes.sequence.encode import instructions_of
from tilewright.target import BlockWrite, MaskWrite, Write, register_at

_OPCODE_NAMES: dict[type, str] = {
    Write: "WRITE32",
    BlockWrite: "BLOCKWRITE",
    MaskWrite: "MASKWRITE",
    txn.Sync: "TCT",
    txn.AddressPatch: "ADDRESS_PATCH",
    txn.LoadPdi: "LOAD_PDI",
    txn.Preempt: "PREEMPT",
    txn.CreateScratchpad: "CREATE_SCRATCHPAD",
    txn.UpdateRegister: "UPDATE_FROM_SCRATCHPAD",
}


def instruction_locations(sequence: aie.RuntimeSequenceOp) -> dict[str, Any]:
    target, steps = aie.target_of(sequence), list(instructions_of(sequence))
    offsets = txn.Transaction.for_device(
        target, [step.instruction for step in steps]
    ).byte_offsets()
    entries = []
    for (instruction, origin, location), offset in zip(steps, offsets, strict=False):
        entry: dict[str, Any] = {
            "byte_offset": offset,
            "byte_size": 4 * len(txn.encode_op(instruction)),
            "opcode": _OPCODE_NAMES[type(instruction)],
            "source_op": origin.name,
        }
        if isinstance(instruction, Write | BlockWrite | MaskWrite | txn.AddressPatch):
            entry["address"] = f"0x{instruction.address:X}"
            tile, local = target.split_address(instruction.address)
            if target.contains(tile) and (register := register_at(target.kind(tile), local)):
                entry |= {"register": register.name, "register_module": register.module}
        if location:
            entry["loc"] = {
                "kind": "file",
                "file": location.file,
                "line": location.line,
                "col": location.column,
            }
        if isinstance(origin.location, NameLoc) and "loc" in entry:
            entry["loc"] = {
                "kind": "name",
                "name": origin.location.desc.data,
                "child": entry["loc"],
            }
        entries.append(entry)
    device = aie.device_of(sequence)
    return {"version": 1, "device": device.sym_name if device else "", "operations": entries}
