"""Rules for the ops of runtime sequences. Lowering checks that a transfer fits its DMA."""

from __future__ import annotations

from xdsl.dialects.builtin import IntegerType, MemRefType, ModuleOp, UnrankedMemRefType, bf16
from xdsl.ir import Operation

from tilewright.ir.builder import Symbols, ancestor, body_of, children
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import Packet
from tilewright.ir.fitting import Fitter, dims_of
from tilewright.ir.locations import error, note
from tilewright.ir.rolls import rows_of, steps_of
from tilewright.ir.types import element_bits
from tilewright.ir.verifiers.dma import check_burst, check_packet
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.rolling import OUTSIDE, ROW, TASKS
from tilewright.target import Arch, Tile, TileKind, control_code

SCRATCHPAD_WORDS = 32


def _tile_at(op: aiex.NpuPushQueueOp | aiex.NpuWriteBdOp) -> Tile:
    tile = Tile(op.column, op.row)
    if not aie.target_of(op).contains(tile):
        raise error(op, f"{aie.target_of(op).name} has no tile {tile}")
    return tile


def _check_range(op: Operation, what: str, value: object, most: int) -> None:
    if isinstance(value, int) and not 0 <= value <= most:
        raise error(op, f"{what} is {value}, but must be from 0 to {most}")


@rule(aiex.cert.Write32DOp)
def _write_from_registers(op: aiex.cert.Write32DOp, scope: Scope) -> None:
    for register in op.reads():
        if register >= control_code.REGISTERS:
            last = control_code.REGISTERS - 1
            raise error(op, f"there is no register r{register}; the last is r{last}")


@rule(aiex.NpuDmaMemcpyNdOp)
def _memcpy(op: aiex.NpuDmaMemcpyNdOp, scope: Scope) -> None:
    if not isinstance(op.memref.type, MemRefType | UnrankedMemRefType):
        raise error(op, f"this must transfer a memref, not {op.memref.type}")
    if not len(op.offsets) == len(op.sizes) == len(op.strides) == 4:
        raise error(op, "this needs four offsets, four sizes and four strides")
    if any(isinstance(entry, int) and entry < 0 for entry in (*op.offsets, *op.sizes)):
        raise error(op, "offsets and sizes cannot be negative")
    check_packet(op, op.packet)
    check_burst(op, op.burst_length, TileKind.SHIM)
    if (bits := element_bits(op.memref.type)) > 32:
        hint = "give the buffer a type of 32-bit words"
        raise error(
            op, f"these elements have {bits} bits, but a transfer counts in at most 32", help=hint
        )
    fit = Fitter(op, aie.target_of(op), Tile(0, 0), bits)
    if isinstance(op.sizes[3], int):
        fit.words("the innermost size", op.sizes[3])
    if all(isinstance(entry, int) for entry in (*op.offsets, *op.sizes, *op.strides)):
        dims = dims_of(op, op.sizes, op.strides)
        fit.words("the offset", sum(a * b for a, b in dims_of(op, op.offsets, op.strides)))
        if scope.symbols(op).find(op.metadata, aie.ShimDMAAllocationOp):
            fit.check_strides(dims)


@rule(aiex.NpuDmaWaitOp)
def _wait(op: aiex.NpuDmaWaitOp, scope: Scope) -> None:
    if aie.device_of(op) and op.symbol not in scope.symbols(op).by_name:
        raise error(op, f"there is no FIFO or shim allocation named '{op.symbol}'")


@rule(aiex.NpuPushQueueOp)
def _push(op: aiex.NpuPushQueueOp, scope: Scope) -> None:
    limits = aie.target_of(op).limits(_tile_at(op))
    _check_range(op, "the descriptor id", op.bd_id, limits.descriptors - 1)
    _check_range(op, "the repeat count", op.repeat_count, limits.max_repeat_count)


@rule(aiex.NpuWriteBdOp)
def _writebd(op: aiex.NpuWriteBdOp, scope: Scope) -> None:
    target, tile = aie.target_of(op), _tile_at(op)
    limits = target.limits(tile)
    _check_range(op, "bd_id", op.bd_id, limits.descriptors - 1)
    check_packet(op, Packet(op.packet_type, op.packet_id))
    check_burst(op, op.burst_length, target.kind(tile))
    for name in ("d0_size", "d1_size"):
        _check_range(op, name, getattr(op, name), limits.max_wrap)
    for name in ("d0_stride", "d1_stride", "d2_stride", "iteration_stride"):
        _check_range(op, name, getattr(op, name), limits.max_step - 1)
    _check_range(op, "iteration_size", op.iteration_size, limits.max_iterations - 1)
    pads = (getattr(op, f"d{n}_zero_{side}") for n in range(3) for side in ("before", "after"))
    if not tile.row and (op.d2_size or any(pads)):
        raise error(op, "a shim's descriptor has no d2_size and no padding")


@rule(aiex.NpuAssertBdFieldOp)
def _guard_range(op: aiex.NpuAssertBdFieldOp, scope: Scope) -> None:
    _check_range(op, "this value", op.value, op.max)


@rule(aiex.NpuAssertBdDivisibleOp)
def _guard_words(op: aiex.NpuAssertBdDivisibleOp, scope: Scope) -> None:
    if op.divisor == 0:
        raise error(op, "the divisor cannot be 0")
    if (
        isinstance(op.value, int)
        and op.value % op.divisor
        and not (op.allow_unit and op.value == 1)
    ):
        raise error(op, f"this value is {op.value}, which is not a multiple of {op.divisor}")


@rule(aiex.NpuCreateScratchpadOp)
def _scratchpad(op: aiex.NpuCreateScratchpadOp, scope: Scope) -> None:
    if op.usage_type:
        raise error(op, f"usage_type is {op.usage_type}, but only 0 is defined")
    if op.size % 4 or not 0 < op.size <= 4 * SCRATCHPAD_WORDS:
        raise error(
            op,
            f"the size is {op.size} bytes, but must be 1 to {SCRATCHPAD_WORDS} whole words",
        )
    if (first := next(iter(scope.siblings(op, type(op))), op)) is not op:
        raise error(op, "a sequence can make only one scratchpad", note(first, "it is made here"))


@rule(aiex.NpuUpdateFromScratchpadOp)
def _update(op: aiex.NpuUpdateFromScratchpadOp, scope: Scope) -> None:
    pads = scope.siblings(op, aiex.NpuCreateScratchpadOp)
    _check_range(
        op,
        "state_table_idx",
        op.state_table_idx,
        (pads[0].size // 4 if pads else SCRATCHPAD_WORDS) - 1,
    )


@rule(aiex.DMAConfigureTaskOp, aiex.DMAConfigureTaskForOp)
def _task(op: aiex.DMAConfigureTaskOp | aiex.DMAConfigureTaskForOp, scope: Scope) -> None:
    kind = aie.tile_op(op.tile).kind if isinstance(op, aiex.DMAConfigureTaskOp) else TileKind.SHIM
    resolved = isinstance(op, aiex.DMAConfigureTaskOp) or op.alloc in scope.symbols(op).by_name
    for block in list(op.body.blocks)[1:]:
        if not block.first_use and block.last_op:
            raise error(block.last_op, "nothing leads to this block of the task's chain")
    for bd in children(op, aie.DMABDOp):
        check_burst(bd, bd.burst_length, kind)
        if bd.iteration is not None:
            raise error(
                bd,
                "a task's descriptor iterates by its fourth size and stride, not by an attribute",
            )
        if len(bd.sizes) > 4 and resolved:
            raise error(bd, f"this has {len(bd.sizes)} dimensions, and a task allows 4")


@rule(aiex.DMAConfigureTaskOp, aiex.DMAConfigureTaskForOp, aiex.TaskUse)
def _in_a_sequence(op: Operation, scope: Scope) -> None:
    if not ancestor(op, aie.RuntimeSequenceOp):
        raise error(op, f"{op.name} can stand only in a runtime sequence")


@rule(aiex.RolledOp)
def _rolled(op: aiex.RolledOp, scope: Scope) -> None:
    rows, blocks = op.rows, op.body.blocks
    if len(rows) % ROW or len(blocks) != 1 or not isinstance(blocks[0].first_op, aiex.StepOp):
        raise error(op, f"this needs {ROW} numbers a row, and one block that opens with aiex.step")
    steps = steps_of(op)
    for step in steps:
        if len(step) > 2 and any(i.name in TASKS or isinstance(i, aiex.TaskUse) for i in step):
            raise error(step[0], "a task, or its use, must be a step of its own")
    lasts = [step[-1] for step in steps]
    tasks = [last.task.owner if isinstance(last, aiex.TaskUse) else None for last in lasts]
    for row, (step_number, number, _) in enumerate(rows_of(op)):
        if not 0 <= step_number < len(steps):
            raise error(op, f"row {row} names step {step_number}, of {len(steps)}")
        if (task := tasks[step_number]) and number != OUTSIDE:
            if not 0 <= number < row or lasts[rows[ROW * number]] is not task:
                raise error(op, f"row {row} uses a task that row {number} has not made")


@rule(aiex.DMAStartBdChainOp, aiex.DMAStartBdChainForOp)
def _chain_start(op: aiex.DMAStartBdChainOp | aiex.DMAStartBdChainForOp, scope: Scope) -> None:
    chain = scope.symbols(op).need(op, op.symbol, aie.BDChainOp)
    given, wanted = (
        ", ".join(str(v.type) for v in values) for values in (op.args, body_of(chain).args)
    )
    if given != wanted:
        raise error(op, f"this gives ({given}), but '{op.symbol}' takes ({wanted})")


@rule(aiex.SetLockOp, aiex.CoreResetOp, aiex.DmaChannelResetOp, aiex.DmaChannelResetForOp)
def _needs_a_controller(op: Operation, scope: Scope) -> None:
    if aie.target_of(op).arch is Arch.AIE1:
        raise error(op, f"{op.name} is not available on {aie.target_of(op).name}")
    if not ancestor(op, aie.RuntimeSequenceOp):
        raise error(op, f"{op.name} can stand only in a runtime sequence")


@rule(aiex.SetLockOp)
def _set_lock(op: aiex.SetLockOp, scope: Scope) -> None:
    if not isinstance(lock := op.lock.owner, aie.LockOp):
        raise error(op, "the first operand of aiex.set_lock must be an aie.lock")
    _check_range(
        op,
        "the value",
        op.value,
        aie.target_of(op).limits(aie.tile_op(lock.tile).kind).max_lock_value,
    )


@rule(aiex.DmaChannelResetOp)
def _channel_reset(op: aiex.DmaChannelResetOp, scope: Scope) -> None:
    _check_range(
        op,
        "the channel",
        op.channel,
        aie.target_of(op).limits(aie.tile_op(op.tile).kind).channels - 1,
    )


@rule(aiex.DmaChannelResetForOp)
def _fifo_reset(op: aiex.DmaChannelResetForOp, scope: Scope) -> None:
    named = scope.symbols(op).by_name.get(op.objfifo)
    if named is not None and not isinstance(named, aie.ObjectFifoOp | aie.ObjectFifoRearmBindingOp):
        raise error(op, f"'{op.objfifo}' is not an ObjectFifo")


def _module_symbols(op: Operation, scope: Scope) -> Symbols:
    device = aie.device_of(op)
    if device is None or not isinstance(device.parent_op(), ModuleOp):
        raise error(op, f"{op.name} must stand in a device of a module")
    return scope.symbols(device)


@rule(aiex.ConfigureOp)
def _configure(op: aiex.ConfigureOp, scope: Scope) -> None:
    other = _module_symbols(op, scope).need(op, op.symbol, aie.DeviceOp)
    if other.target != aie.target_of(op):
        raise error(
            op,
            f"'{op.symbol}' is for {other.device}, and this sequence for {aie.target_of(op).name}",
        )


@rule(aiex.ReadScratchpadParameterOp)
def _read_parameter(op: aiex.ReadScratchpadParameterOp, scope: Scope) -> None:
    if not ancestor(op, aie.CoreOp):
        raise error(op, "only a core can read a parameter")
    _module_symbols(op, scope).need(op, op.parameter, aiex.ScratchpadParameterOp)
    type_ = op.result.type
    if type_ != bf16 and not (isinstance(type_, IntegerType) and type_.bitwidth <= 32):
        message = f"a parameter reaches a core as 30 bits, which cannot hold {type_}"
        raise error(op, message, help="use bf16 or an integer of at most 32 bits")
