// A design that routes its traces itself needs no aie.trace.host_config, and gets no further flow.

// RUN: aie-opt --aie-insert-trace-flows %s | FileCheck %s

// CHECK: aie.packet_flow(7)
// CHECK-NOT: aie.packet_flow
// CHECK-NOT: aiex.npu

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %a = aie.tile(0, 2)
  aie.trace @watch(%a) {
    aie.trace.packet id = 7 type = core
    aie.trace.event<"INSTR_EVENT_0">
  }
  aie.packet_flow(7) {
    aie.packet_source<%a, Trace : 0>
    aie.packet_dest<%shim, DMA : 1>
  }
  aie.runtime_sequence(%x : memref<64xi32>) {
    aie.trace.start_config @watch
  }
}
