"""`--aie-lower-scratchpad-parameters`: values that the host changes between runs.

The host keeps one word for each parameter. A sequence adds it to a descriptor's address, or
writes it to a buffer of each core that reads it and then opens a lock for that core. The
firmware clears the two low bits of what it writes, so a core's value is stored shifted up by two.
"""

from __future__ import annotations

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType, ModuleOp, i16, i32

from tilewright.files import write_whole
from tilewright.ir import error, note
from tilewright.ir.builder import (
    Builder,
    Symbols,
    body_of,
    children,
    descendants,
    erase,
    host_ops,
    of_kinds,
    replace,
)
from tilewright.ir.dialects import aie, aiex, std
from tilewright.ir.dialects.attributes import LockAction

MAX_PARAMETERS = 32
Parameters = dict[str, aiex.ScratchpadParameterOp]
_Offset = aie.DMABDOp | aiex.NpuDmaMemcpyNdOp


def parameters_text(module: ModuleOp) -> str:
    """The table from which a host learns each parameter's place, type and use."""
    declared = host_ops(module, aiex.ScratchpadParameterOp)
    rows = (f"{op.sym_name} {op.state_table_idx} {op.type} {op.kind}\n" for op in declared)
    return f"{len(declared)}\n{''.join(rows)}"


def lower_parameters(module: ModuleOp, *, output_params_file: str = "") -> None:
    """Numbers the parameters, and adds what carries each to its cores or descriptors."""
    parameters = {op.sym_name: op for op in host_ops(module, aiex.ScratchpadParameterOp)}
    if len(parameters) > MAX_PARAMETERS:
        raise error(
            module, f"there are {len(parameters)} parameters, and room for {MAX_PARAMETERS}"
        )
    for index, op in enumerate(parameters.values()):
        op.state_table_idx, op.kind = index, "core"
    read = {op.parameter for op in descendants(module, aiex.ReadScratchpadParameterOp)}
    for transfer in of_kinds(module, _Offset):
        if transfer.offset_parameter is not None:
            _bind_offset(transfer, transfer.offset_parameter, parameters, read)
    for device in children(module, aie.DeviceOp):
        _lower_device(device, parameters)
    if output_params_file:
        write_whole(output_params_file, parameters_text(module))


def _bind_offset(op: _Offset, name: str, parameters: Parameters, read: set[str]) -> None:
    if (parameter := parameters.get(name)) is None:
        raise error(op, f"there is no parameter '{name}'", help="declare it in the module")
    if name in read:
        message = f"'{name}' is both read by a core and used as an offset, but can be only one"
        raise error(parameter, message, note(op, "it is an offset here"))
    if parameter.type != i32:
        raise error(op, f"the offset '{name}' must be an i32, not {parameter.type}")
    parameter.kind = "addr"
    op.offset_parameter, op.offset_state_table_idx = None, parameter.state_table_idx


def _lower_device(device: aie.DeviceOp, parameters: Parameters) -> None:
    symbols = Symbols(device)
    inboxes: dict[aie.BufferOp, str] = {}
    gates = []
    for core in children(device, aie.CoreOp):
        reads = descendants(core, aiex.ReadScratchpadParameterOp)
        tile, own = aie.tile_op(core.tile), {}
        for op in reads:
            if op.parameter not in own:
                name = f"__param_{op.parameter}_{tile.col}_{tile.row}_{len(inboxes)}"
                inbox = aie.BufferOp(tile, MemRefType(i32, [2]), symbols.fresh(name, op))
                own[op.parameter] = Builder.after(tile, op)(inbox)
                inboxes[inbox] = op.parameter
            _lower_read(op, own[op.parameter])
        if core.emit_parameter_sync_preamble or (
            reads and core.emit_parameter_sync_preamble is None
        ):
            gates.append(Builder.after(tile, core)(aie.LockOp(tile, init=0)))
            Builder.at_start(body_of(core), core)(aie.UseLockOp(gates[-1], LockAction.Acquire, 1))
            core.emit_parameter_sync_preamble = False
    offsets = any(op.offset_state_table_idx is not None for op in of_kinds(device, _Offset))
    for sequence in children(device, aie.RuntimeSequenceOp):
        points = descendants(sequence, aiex.SyncScratchpadParametersFromHostOp)
        wanted = sequence.emit_parameter_sync_preamble
        if wanted or (wanted is None and not points and (inboxes or offsets)):
            start = Builder.at_start(body_of(sequence), sequence)
            points.append(start(aiex.SyncScratchpadParametersFromHostOp()))
            sequence.emit_parameter_sync_preamble = False
        for point in points:
            at = Builder.before(point)
            at(aiex.NpuCreateScratchpadOp(4 * len(parameters)))
            for inbox, name in inboxes.items():
                at(aiex.NpuWrite32Op(0, 0, inbox.sym_name))
                index = parameters[name].state_table_idx
                at(aiex.NpuUpdateFromScratchpadOp(index, address=0, buffer=inbox.sym_name))
            for gate in gates:
                at(aiex.SetLockOp(gate, 1))
            erase(point)


def _lower_read(op: aiex.ReadScratchpadParameterOp, inbox: aie.BufferOp) -> None:
    at, type_ = Builder.before(op), op.result.type
    stored = at(memref.LoadOp.get(inbox, [at.constant(0, IndexType())]))
    value = at(arith.ShRUIOp(stored, at.constant(2, i32))).results[0]
    if not isinstance(type_, IntegerType):
        value = at(arith.BitcastOp(at(std.TruncIOp(value, i16)), type_)).results[0]
    elif type_ != i32:
        value = at(std.TruncIOp(value, type_)).result
    replace(op, value)
