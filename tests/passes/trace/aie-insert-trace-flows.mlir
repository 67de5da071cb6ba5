// Routes each tile's trace packets to a shim, and makes the sequence start the transfer that
// carries them to a buffer of the host.

// RUN: aie-opt --aie-insert-trace-flows %s | FileCheck %s

// CHECK: aie.runtime_sequence
// CHECK-NOT: aie.trace.host_config
// CHECK: aiex.npu.writebd {bd_id = 15 : i32, buffer_length = 1024 : i32
// CHECK: aiex.npu.address_patch({{.*}}arg_idx = 4
// CHECK: aie.packet_flow(7)
// CHECK-NEXT: aie.packet_source<%tile_0_2, Trace : 0>
// CHECK-NEXT: aie.packet_dest<%shim_noc_tile_0_0, DMA : 1>
// CHECK-NEXT: keep_pkt_header = true

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %a = aie.tile(0, 2)
  aie.trace @watch(%a) {
    aie.trace.packet id = 7 type = core
    aie.trace.event<"INSTR_EVENT_0">
    aie.trace.event<"LOCK_STALL">
    aie.trace.start broadcast = 15
    aie.trace.stop broadcast = 14
  }
  aie.runtime_sequence(%x : memref<64xi32>) {
    aie.trace.host_config buffer_size = 4096
    aie.trace.start_config @watch
  }
}
