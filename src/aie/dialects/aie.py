"""The `aie` dialect. Scripts import `*` from here, and rely on getting `np`, `T` and the like."""

# ruff: noqa: F401, F403, F405

import numpy as np

from aie._absent import refusing as _refusing
from aie.dialects._aie_enum_gen import *
from aie.dialects._aie_ops_gen import *
from aie.dialects._aiex_ops_gen import NpuWriteRTPOp
from aie.dialects._array import (
    Core,
    buffer,
    core,
    device,
    external_buffer,
    external_func,
    flow,
    lock,
    logical_tile,
    npu_write_rtp,
    packet_rules,
    packetflow,
    shim_mux,
    switchbox,
    tile,
)
from aie.dialects._dma import (
    another_bd,
    bd_chain,
    bd_dim_layout,
    bd_pad_layout,
    bds,
    dma,
    dma_bd,
    dma_start,
    mem,
    memtile_dma,
    next_bd,
    shim_mem,
)
from aie.dialects._objectfifo import (
    ObjectFifoSubviewType,
    ObjectFifoType,
    object_fifo,
    object_fifo_link,
)
from aie.dialects._target_model import get_target_model
from aie.dialects._trace import (
    trace,
    trace_combo_event,
    trace_edge_event,
    trace_event,
    trace_packet,
    trace_start,
    trace_start_config,
    trace_stop,
)
from aie.dialects.arith import ScalarValue, constant
from aie.dialects.func import FuncOp, call
from aie.extras import types as T
from aie.extras.meta import region_op
from aie.extras.util import find_ops, find_parent_of_type
from aie.helpers.util import try_convert_np_type_to_mlir_type
from aie.ir import *
from aie.ir._signatures import valued

Device = DeviceOp
end = EndOp
use_lock = UseLockOp
event = EventOp
get_stream, put_stream = valued(GetStreamOp), PutStreamOp
get_cascade, put_cascade = valued(GetCascadeOp), PutCascadeOp
cascade_flow, configure_cascade = CascadeFlowOp, ConfigureCascadeOp
dma_bd_packet = DMABDPacketOp
shim_dma_allocation = ShimDMAAllocationOp
objectfifo_acquire, objectfifo_release = valued(ObjectFifoAcquireOp), ObjectFifoReleaseOp
objectfifo_subview_access = valued(ObjectFifoSubviewAccessOp)
objectfifo_allocate = ObjectFifoAllocateOp
objectfifo_register_external_buffers = ObjectFifoRegisterExternalBuffersOp
packet_flow, packet_source, packet_dest = PacketFlowOp, PacketSourceOp, PacketDestOp
connect, wire, rule = ConnectOp, WireOp, PacketRuleOp
amsel, masterset = valued(AMSelOp), valued(MasterSetOp)
trace_mode, trace_port, trace_host_config = TraceModeOp, TracePortOp, TraceHostConfigOp
trace_config, trace_reg = TraceConfigOp, TraceRegOp

__getattr__ = _refusing(__name__)
