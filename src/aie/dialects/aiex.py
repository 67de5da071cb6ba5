"""The `aiex` dialect: what a runtime sequence does. Scripts import `*` from here."""

# ruff: noqa: F401, F403, F405

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aie._errors import misuse
from aie.dialects import aie, arith
from aie.dialects._aie_enum_gen import DMAChannelDir, LockAction
from aie.dialects._aie_ops_gen import EndOp, ObjectFifoCreateOp, RuntimeSequenceOp, TileOp
from aie.dialects._aiex_ops_gen import *
from aie.dialects._array import npu_write_rtp
from aie.dialects._dma import bds, dma_bd
from aie.extras import types as T
from aie.extras.meta import region_op
from aie.helpers.taplib import TensorAccessPattern
from aie.helpers.util import mlir_type, v8bfp16ebs8, v16bfp16ebs16
from aie.ir import InsertionPoint, Value
from aie.ir._rolling import roll_up
from aie.ir._signatures import valued
from tilewright.collector import collecting_seldom

_DIMENSIONS = 4

npu_write32, npu_maskwrite32, npu_blockwrite = NpuWrite32Op, NpuMaskWrite32Op, NpuBlockWriteOp
npu_sync, npu_dma_wait, npu_push_queue = NpuSyncOp, NpuDmaWaitOp, NpuPushQueueOp
npu_address_patch, npu_preempt, npu_load_pdi = NpuAddressPatchOp, NpuPreemptOp, NpuLoadPdiOp
npu_rtp_write, control_packet = npu_write_rtp, NpuControlPacketOp
npu_create_scratchpad, npu_update_from_scratchpad = NpuCreateScratchpadOp, NpuUpdateFromScratchpadOp
dma_configure_task = functools.partial(DMAConfigureTaskOp, T.index())
dma_configure_task_for = functools.partial(DMAConfigureTaskForOp, T.index())
dma_start_bd_chain, dma_start_bd_chain_for = DMAStartBdChainOp, DMAStartBdChainForOp
set_lock = set_lock_value = SetLockOp
dma_channel_reset, dma_channel_reset_for = DmaChannelResetOp, DmaChannelResetForOp
core_reset, configure, run = CoreResetOp, region_op(ConfigureOp), RunOp
scratchpad_parameter = ScratchpadParameterOp
sync_scratchpad_parameters_from_host = SyncScratchpadParametersFromHostOp


def runtime_sequence(*inputs: Any, sym_name: str | None = None, context: object = None) -> Any:
    """Makes the function the instructions that the host issues, with arguments of these types."""

    def decorate(body: Callable[..., Any]) -> Any:
        op = RuntimeSequenceOp(sym_name or body.__name__)
        block = op.body.blocks.append(*map(mlir_type, inputs))
        with InsertionPoint(block), collecting_seldom():
            body(*block.arguments)
        if block.settled:
            roll_up(block, is_complete=True)
        return op

    return decorate


def npu_writebd(*args: int, **fields: Any) -> Any:
    """Writes a descriptor's registers. Fields left out are 0."""
    return NpuWriteBdOp(*args, **dict.fromkeys(DESCRIPTOR_FIELDS.split()[len(args) :], 0) | fields)


def read_scratchpad_parameter(name: str, result_type: Any) -> Any:
    return ReadScratchpadParameterOp(mlir_type(result_type), name).result


def _for_each(kind: Any) -> Callable[..., None]:
    def build(*targets: Any) -> None:
        if not targets:
            raise misuse(f"{kind.OPERATION_NAME} needs at least one argument")
        for target in targets:
            kind(target)

    return build


dma_wait, dma_start_task = _for_each(NpuDmaWaitOp), _for_each(DMAStartTaskOp)
dma_await_task, dma_free_task = _for_each(DMAAwaitTaskOp), _for_each(DMAFreeTaskOp)


def _walk(tap: TensorAccessPattern | None, offset: Any, sizes: Any, strides: Any) -> Any:
    """The offset, and four sizes and strides, from a pattern or from its parts."""
    if tap is not None:
        if any(part is not None for part in (offset, sizes, strides)):
            raise misuse("a transfer takes either a tap, or an offset, sizes and strides")
        offset, sizes, strides = tap.offset, tap.sizes, tap.strides
    if sizes is not None and len(sizes) > _DIMENSIONS:
        raise misuse(
            f"a transfer has at most {_DIMENSIONS} dimensions, and this one has {len(sizes)}",
            help="make one transfer for each step of the outer dimensions",
        )
    sizes = [0] * _DIMENSIONS if sizes is None else ([1] * _DIMENSIONS + list(sizes))[-_DIMENSIONS:]
    strides = ([0] * _DIMENSIONS + ([1] if strides is None else list(strides)))[-_DIMENSIONS:]
    return offset, sizes, strides


def npu_dma_memcpy_nd(
    metadata: Any,
    bd_id: int,
    mem: Any,
    tap: TensorAccessPattern | None = None,
    offsets: Sequence[Any] | None = None,
    sizes: Sequence[Any] | None = None,
    strides: Sequence[Any] | None = None,
    issue_token: bool | None = None,
    burst_length: int = 0,
    packet: tuple[int, int] | None = None,
    offset_parameter: str | None = None,
) -> Any:
    """Starts a transfer between `mem` and the FIFO or shim allocation `metadata`."""
    start, sizes, strides = _walk(tap, offsets, sizes, strides)
    offsets = [0, 0, 0, start or 0] if offsets is None else offsets
    options = packet, issue_token, burst_length, offset_parameter
    return NpuDmaMemcpyNdOp(mem, offsets, sizes, strides, metadata, bd_id, *options)


NpuDmaMemcpyNd = npu_dma_memcpy_nd


def _as_i32(number: Any) -> Any:
    wide = isinstance(number, Value) and number.type == T.i64()
    return arith.trunci(T.i32(), number) if wide else number


def shim_dma_bd(
    mem: Any,
    tap: TensorAccessPattern | None = None,
    offset: Any = None,
    sizes: Sequence[Any] | None = None,
    strides: Sequence[Any] | None = None,
    transfer_len: Any = None,
    burst_length: int = 0,
    packet: tuple[int, int] | None = None,
    offset_parameter: str | None = None,
) -> None:
    """A descriptor over host memory. It covers the three inner dimensions once."""
    offset, shape, strides = _walk(tap, offset, sizes, strides)
    if transfer_len is None:
        transfer_len = _as_i32(functools.reduce(operator.mul, shape[1:]))
    options: Any = {
        "burst_length": burst_length,
        "packet": packet,
        "offset_parameter": offset_parameter,
    }
    dma_bd(mem, shape, strides, 0 if offset is None else offset, transfer_len, **options)


def shim_dma_single_bd_task(
    alloc: Any,
    mem: Any,
    tap: TensorAccessPattern | None = None,
    offset: Any = None,
    sizes: Sequence[Any] | None = None,
    strides: Sequence[Any] | None = None,
    transfer_len: Any = None,
    issue_token: bool = False,
    burst_length: int = 0,
    packet: tuple[int, int] | None = None,
    offset_parameter: str | None = None,
) -> Any:
    """A task of one descriptor, which repeats for the outermost of four dimensions."""
    offset, shape, strides = _walk(tap, offset, sizes, strides)
    if isinstance(shape[0], Value):
        task = dma_configure_task_for(alloc, issue_token, repeat_count_val=_as_i32(shape[0]) - 1)
    else:
        task = dma_configure_task_for(alloc, issue_token, max(0, shape[0] - 1))
    if transfer_len is None:  # Outside the task, which may hold nothing but descriptors.
        with InsertionPoint(task):
            transfer_len = _as_i32(functools.reduce(operator.mul, shape[1:]))
    with InsertionPoint(task.body.blocks.append()):
        options = burst_length, packet, offset_parameter
        shim_dma_bd(mem, None, offset, shape, strides, transfer_len, *options)
        EndOp()
    return task
