"""The ops of the `aiex` dialect, each with the order of its arguments."""

from aie.ir._signatures import op_class
from aie.ir._values import INDEX

_WHERE = "* buffer column row"
_TASK = "* issue_token repeat_count"
DESCRIPTOR_FIELDS = (
    "column bd_id buffer_length buffer_offset enable_packet out_of_order_id packet_id packet_type "
    "d0_size d0_stride d1_size d1_stride d2_size d2_stride iteration_current iteration_size "
    "iteration_stride next_bd row use_next_bd valid_bd lock_rel_val lock_rel_id lock_acq_enable "
    "lock_acq_val lock_acq_id d0_zero_before d1_zero_before d2_zero_before d0_zero_after "
    "d1_zero_after d2_zero_after"
)

NpuDmaMemcpyNdOp = op_class(
    "aiex.npu.dma_memcpy_nd",
    "memref offsets sizes strides metadata id * packet issue_token burst_length offset_parameter",
)
NpuDmaWaitOp = op_class("aiex.npu.dma_wait", "symbol")
NpuWriteRTPOp = op_class("aiex.npu.rtp_write", "buffer index value")
NpuPushQueueOp = op_class(
    "aiex.npu.push_queue", "column row direction channel issue_token repeat_count bd_id"
)
NpuWrite32Op = op_class("aiex.npu.write32", f"address value {_WHERE}")
NpuMaskWrite32Op = op_class("aiex.npu.maskwrite32", f"address value mask {_WHERE}")
NpuBlockWriteOp = op_class("aiex.npu.blockwrite", f"address data {_WHERE}")
NpuSyncOp = op_class("aiex.npu.sync", "column row direction channel * column_num row_num")
NpuAddressPatchOp = op_class("aiex.npu.address_patch", "addr arg_idx arg_plus * addr_val")
NpuPreemptOp = op_class("aiex.npu.preempt", "level")
NpuCreateScratchpadOp = op_class("aiex.npu.create_scratchpad", "size * usage_type")
NpuUpdateFromScratchpadOp = op_class(
    "aiex.npu.update_from_scratchpad", f"state_table_idx address {_WHERE} func func_arg"
)
NpuControlPacketOp = op_class("aiex.control_packet", "address opcode stream_id * length data")
NpuWriteBdOp = op_class("aiex.npu.writebd", f"{DESCRIPTOR_FIELDS} * burst_length")
NpuLoadPdiOp = op_class("aiex.npu.load_pdi", "* device_ref id size address expand_mode")

DMAConfigureTaskOp = op_class(
    "aiex.dma_configure_task",
    f"result tile direction channel {_TASK} repeat_count_val bd_id_val packet",
    regions=1,
)
DMAConfigureTaskForOp = op_class(
    "aiex.dma_configure_task_for", f"result alloc {_TASK} repeat_count_val", regions=1
)
DMAStartTaskOp = op_class("aiex.dma_start_task", "task")
DMAAwaitTaskOp = op_class("aiex.dma_await_task", "task")
DMAFreeTaskOp = op_class("aiex.dma_free_task", "task")
DMAStartBdChainOp = op_class(
    "aiex.dma_start_bd_chain", f"symbol args tile direction channel {_TASK}", INDEX
)
DMAStartBdChainForOp = op_class("aiex.dma_start_bd_chain_for", f"symbol args alloc {_TASK}", INDEX)

SetLockOp = op_class("aiex.set_lock", "lock value")
DmaChannelResetOp = op_class("aiex.dma_channel_reset", "tile direction channel")
DmaChannelResetForOp = op_class("aiex.dma_channel_reset_for", "objfifo")
CoreResetOp = op_class("aiex.core_reset", "tile")
ConfigureOp = op_class("aiex.configure", "symbol * expand_mode", regions=1)
RunOp = op_class("aiex.run", "runtime_sequence_symbol args")
ScratchpadParameterOp = op_class(
    "aiex.scratchpad_parameter", "sym_name type * state_table_idx kind"
)
ReadScratchpadParameterOp = op_class("aiex.read_scratchpad_parameter", "result parameter")
SyncScratchpadParametersFromHostOp = op_class("aiex.sync_scratchpad_parameters_from_host")
