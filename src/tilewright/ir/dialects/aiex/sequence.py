"""The higher-level ops of a runtime sequence: DMA tasks, resets, parameters, other devices."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, OpResult, Region, SSAValue

from tilewright.ir.codecs import BOOL, FLAG, I32, NATURAL, REFERENCE, SYMBOL, TABLE, TYPE, U8
from tilewright.ir.dialects.aie.array import OnTile, RuntimeSequenceOp, index
from tilewright.ir.dialects.aiex.npu import EXPAND_MODE
from tilewright.ir.dialects.attributes import DIRECTION, PACKET, Packet, keywords
from tilewright.ir.fields import (
    Scalar,
    attribute,
    operand,
    operands,
    optional_operand,
    region,
    result,
    scalar,
)
from tilewright.ir.op import Op
from tilewright.target import Direction


class DMAConfigureTaskOp(Op):
    """Writes a chain of descriptors, ready to be started on a channel."""

    name = "aiex.dma_configure_task"
    tile: SSAValue = operand(index)
    direction: Direction = attribute(DIRECTION)
    channel: int = attribute(I32)
    issue_token: bool = attribute(BOOL, default=False)
    repeat_count: int = attribute(I32, default=0)
    repeat_count_val: SSAValue | None = optional_operand(i32)
    bd_id_val: SSAValue | None = optional_operand(i32)
    packet: Packet | None = attribute(PACKET, default=None)
    body: Region = region()
    result: OpResult = result(index)
    syntax = (
        "($tile, $direction, $channel[[, $packet]])"
        "[[ repeat $repeat_count_val : $repeat_count_val:type]]"
        "[[ bd_id $bd_id_val : $bd_id_val:type]] $body$attrs"
    )


class DMAConfigureTaskForOp(Op):
    """As `aiex.dma_configure_task`, on the shim channel of a FIFO or an allocation."""

    name = "aiex.dma_configure_task_for"
    alloc: str = attribute(REFERENCE)
    issue_token: bool = attribute(BOOL, default=False)
    repeat_count: int = attribute(I32, default=0)
    repeat_count_val: SSAValue | None = optional_operand(i32)
    body: Region = region()
    result: OpResult = result(index)
    syntax = " $alloc[[ repeat $repeat_count_val : $repeat_count_val:type]] $body$attrs"


class TaskUse(Op):
    task: SSAValue = operand(index)
    syntax = "($task)$attrs"


class DMAStartTaskOp(TaskUse):
    """Puts a task on its channel's queue."""

    name = "aiex.dma_start_task"


class DMAAwaitTaskOp(TaskUse):
    """Waits for a task's token, after which its descriptors are free."""

    name = "aiex.dma_await_task"


class DMAFreeTaskOp(TaskUse):
    """Lets later tasks take a task's descriptors. It does not wait."""

    name = "aiex.dma_free_task"


class DMABdPoolPopOp(Op):
    """Takes a free descriptor of a tile while the instructions are being built."""

    name = "aiex.dma_bd_pool_pop"
    column: int = attribute(I32)
    row: int = attribute(I32)
    result: OpResult = result(i32)
    syntax = "($column, $row)$attrs : $result:type"


class DMABdPoolPushOp(Op):
    """Gives back what `aiex.dma_bd_pool_pop` took."""

    name = "aiex.dma_bd_pool_push"
    column: int = attribute(I32)
    row: int = attribute(I32)
    bd_id: Scalar = scalar()
    syntax = "($column, $row) bd_id $bd_id$attrs : $bd_id:type"


class DMAStartBdChainOp(Op):
    """Configures and starts an `aie.bd_chain` as a task."""

    name = "aiex.dma_start_bd_chain"
    symbol: str = attribute(REFERENCE)
    args: tuple[SSAValue, ...] = operands()
    tile: SSAValue = operand(index)
    direction: Direction = attribute(DIRECTION)
    channel: int = attribute(I32)
    issue_token: bool = attribute(BOOL, default=False)
    repeat_count: int = attribute(I32, default=0)
    result: OpResult = result(index)
    syntax = " $symbol($args) : ($args:type) on ($tile, $direction, $channel)$attrs"


class DMAStartBdChainForOp(Op):
    """As `aiex.dma_start_bd_chain`, on the shim channel of a FIFO or an allocation."""

    name = "aiex.dma_start_bd_chain_for"
    symbol: str = attribute(REFERENCE)
    args: tuple[SSAValue, ...] = operands()
    alloc: str = attribute(REFERENCE)
    issue_token: bool = attribute(BOOL, default=False)
    repeat_count: int = attribute(I32, default=0)
    result: OpResult = result(index)
    syntax = " $symbol($args) : ($args:type) for $alloc$attrs"


class RolledOp(Op):
    """A stretch of a sequence as its distinct steps, and a row of three numbers for each turn.

    The first is the step. The second is, for a transfer, how many elements further on it starts,
    and for the use of a task, the row that made the task. The third is how many lines further down
    the turn was written. This op is Tilewright's own.
    """

    name = "aiex.rolled"
    rows: Sequence[int] = attribute(TABLE)
    body: Region = region()
    syntax = " $body$attrs"
    parents = (RuntimeSequenceOp.name,)
    implicit_end = True
    terminated_in_generic_form = False


class StepOp(Op):
    """Opens a step of an `aiex.rolled`, and says what it takes to move the step's transfer."""

    name = "aiex.step"
    element_bits: int = attribute(NATURAL, default=0)
    moves_descriptors: bool = attribute(FLAG, default=False)
    parents = (RolledOp.name,)


class SetLockOp(Op):
    """Overwrites a lock's value, without waiting."""

    name = "aiex.set_lock"
    lock: SSAValue = operand(index)
    value: int = attribute(I32)
    syntax = "($lock, $value)$attrs"


class DmaChannelResetOp(OnTile):
    """Stops a channel and empties its queue."""

    name = "aiex.dma_channel_reset"
    direction: Direction = attribute(DIRECTION)
    channel: int = attribute(I32)
    syntax = "($tile, $direction, $channel)$attrs"


class CoreResetOp(OnTile):
    """Sends a core back to the start of its program."""

    name = "aiex.core_reset"
    syntax = "($tile)$attrs"


class DmaChannelResetForOp(Op):
    """Puts the channels and locks of a FIFO back as the configuration left them."""

    name = "aiex.dma_channel_reset_for"
    objfifo: str = attribute(REFERENCE)
    syntax = "($objfifo)$attrs"


class ConfigureOp(Op):
    """Configures the array as another device, whose sequences the region then runs."""

    name = "aiex.configure"
    symbol: str = attribute(REFERENCE)
    expand_mode: str | None = attribute(EXPAND_MODE, default=None)
    body: Region = region()
    syntax = " $symbol $body$attrs"
    parents = (RuntimeSequenceOp.name,)
    implicit_end = True
    terminated_in_generic_form = False


class RunOp(Op):
    """Runs a sequence of the configured device."""

    name = "aiex.run"
    runtime_sequence_symbol: str = attribute(REFERENCE)
    args: tuple[SSAValue, ...] = operands()
    syntax = " $runtime_sequence_symbol($args) : ($args:type)$attrs"
    parents = (ConfigureOp.name,)


class ScratchpadParameterOp(Op):
    """A value that the host may change between runs: for cores to read, or an address offset."""

    name = "aiex.scratchpad_parameter"
    sym_name: str = attribute(SYMBOL)
    type: Attribute = attribute(TYPE)
    state_table_idx: int | None = attribute(U8, default=None)
    kind: str | None = attribute(keywords(("core", "addr")), default=None)
    syntax = " $sym_name : $type$attrs"


class ReadScratchpadParameterOp(Op):
    """A parameter's value, in a core."""

    name = "aiex.read_scratchpad_parameter"
    parameter: str = attribute(REFERENCE)
    result: OpResult = result()
    buffer: str | None = attribute(REFERENCE, default=None)
    syntax = " $parameter : $result:type$attrs"


class SyncScratchpadParametersFromHostOp(Op):
    """The point of a sequence at which the cores get the parameters' values."""

    name = "aiex.sync_scratchpad_parameters_from_host"
