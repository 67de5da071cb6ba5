"""The ops of the `aie` dialect, each with the order of its arguments."""

from aie.ir._signatures import op_class
from aie.ir._values import I1, INDEX

DeviceOp = op_class("aie.device", "device * sym_name", regions=1)
EndOp = op_class("aie.end")
TileOp = op_class("aie.tile", "col row * allocation_scheme", INDEX)
LogicalTileOp = op_class("aie.logical_tile", "tile_type * col row allocation_scheme", INDEX)
CoreOp = op_class(
    "aie.core",
    "result tile * link_with dynamic_objfifo_lowering stack_size elf_file link_files worker_name",
    regions=1,
)
BufferOp = op_class(
    "aie.buffer", "result:buffer tile * sym_name address initial_value mem_bank aligned"
)
ExternalBufferOp = op_class("aie.external_buffer", "result:buffer * sym_name address")
LockOp = op_class("aie.lock", "tile * lockID init sym_name", INDEX)
UseLockOp = op_class("aie.use_lock", "lock action * value blocking acq_en")
RuntimeSequenceOp = op_class("aie.runtime_sequence", "* sym_name", regions=1)
EventOp = op_class("aie.event", "val")
GetStreamOp = op_class("aie.get_stream", "result:stream_value channel")
PutStreamOp = op_class("aie.put_stream", "channel stream_value")
GetCascadeOp = op_class("aie.get_cascade", "result:cascade_value")
PutCascadeOp = op_class("aie.put_cascade", "cascade_value")
CascadeFlowOp = op_class("aie.cascade_flow", "source_tile dest_tile")
ConfigureCascadeOp = op_class("aie.configure_cascade", "tile inputDir outputDir")

MemOp = op_class("aie.mem", "result tile", regions=1)
MemTileDMAOp = op_class("aie.memtile_dma", "result tile", regions=1)
ShimDMAOp = op_class("aie.shim_dma", "result tile", regions=1)
DMAStartOp = op_class(
    "aie.dma_start", "channel_dir channel_index dest chain * repeat_count pad_value", I1
)
DMAOp = op_class("aie.dma", "channel_dir channel_index * loop repeat_count sym_name pad_value", I1)
DMABDOp = op_class(
    "aie.dma_bd",
    "buffer * sizes strides offset len pad_dimensions bd_id packet burst_length iteration "
    "offset_parameter next_bd_id",
)
DMABDPacketOp = op_class("aie.dma_bd_packet", "packet_type packet_id")
NextBDOp = op_class("aie.next_bd", "dest")
BDChainOp = op_class("aie.bd_chain", "sym_name", regions=1)
ShimDMAAllocationOp = op_class(
    "aie.shim_dma_allocation", "sym_name tile channel_dir channel_index * plio packet"
)

ObjectFifoCreateOp = op_class(
    "aie.objectfifo",
    "sym_name producerTile consumerTiles elemNumber elemType * dimensionsToStream "
    "dimensionsFromStreamPerConsumer initValues via_DMA plio padDimensions padValue "
    "disable_synchronization iter_count consumerElemType repeat_count",
)
ObjectFifoLinkOp = op_class("aie.objectfifo.link", "fifoIns fifoOuts * src_offsets dst_offsets")
ObjectFifoAcquireOp = op_class("aie.objectfifo.acquire", "result:subview port objFifo_name size")
ObjectFifoReleaseOp = op_class("aie.objectfifo.release", "port objFifo_name size")
ObjectFifoSubviewAccessOp = op_class("aie.objectfifo.subview.access", "result:output subview index")
ObjectFifoPoolOp = op_class(
    "aie.objectfifo.pool", "sym_name tile depth elemType * buffers", regions=1
)
ObjectFifoSegmentOp = op_class(
    "aie.objectfifo.segment",
    "sym_name offset size * produceLock consumeLock manualFill manualDrain",
)
ObjectFifoCoreEndpointOp = op_class(
    "aie.objectfifo.core_endpoint", "sym_name tile role pool * segments"
)
ObjectFifoAllocateOp = op_class("aie.objectfifo.allocate", "objFifo_name delegateTile")
ObjectFifoRegisterExternalBuffersOp = op_class(
    "aie.objectfifo.register_external_buffers", "objFifo_name tile externalBuffers"
)

FlowOp = op_class("aie.flow", "source source_bundle source_channel dest dest_bundle dest_channel")
PacketFlowOp = op_class("aie.packet_flow", "ID * keep_pkt_header priority_route", regions=1)
PacketSourceOp = op_class("aie.packet_source", "tile bundle channel")
PacketDestOp = op_class("aie.packet_dest", "tile bundle channel")
SwitchboxOp = op_class("aie.switchbox", "result tile", regions=1)
ShimMuxOp = op_class("aie.shim_mux", "result tile", regions=1)
ConnectOp = op_class("aie.connect", "source_bundle source_channel dest_bundle dest_channel")
WireOp = op_class("aie.wire", "source source_bundle dest dest_bundle")
AMSelOp = op_class("aie.amsel", "arbiterID msel", INDEX)
MasterSetOp = op_class("aie.masterset", "dest_bundle dest_channel amsels * keep_pkt_header", INDEX)
PacketRulesOp = op_class("aie.packet_rules", "source_bundle source_channel", regions=1)
PacketRuleOp = op_class("aie.rule", "mask value amsel")

TraceOp = op_class("aie.trace", "tile sym_name", regions=1)
TraceModeOp = op_class("aie.trace.mode", "mode")
TraceEventOp = op_class("aie.trace.event", "event * label")
TracePacketOp = op_class("aie.trace.packet", "* id type")
TracePortOp = op_class("aie.trace.port", "slot port channel direction")
TraceStartEventOp = op_class("aie.trace.start", "* broadcast event")
TraceStopEventOp = op_class("aie.trace.stop", "* broadcast event")
TraceComboEventOp = op_class("aie.trace.combo_event", "slot eventA logic eventB")
TraceEdgeEventOp = op_class("aie.trace.edge_event", "slot event trigger")
TraceStartConfigOp = op_class("aie.trace.start_config", "trace_config")
TraceConfigOp = op_class("aie.trace.config", "tile sym_name * packet_type", regions=1)
TraceRegOp = op_class("aie.trace.reg", "reg_name value * field mask comment")
TraceHostConfigOp = op_class(
    "aie.trace.host_config", "buffer_size * reuse_output_buffer routing egress_shim_col arg_idx"
)
