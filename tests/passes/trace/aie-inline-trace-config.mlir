// Puts a trace's register writes where the sequence starts that trace.

// RUN: aie-opt --aie-trace-to-config --aie-trace-pack-reg-writes \
// RUN:   --aie-inline-trace-config %s | FileCheck %s

// The register Trace_Event0 lies at 213216, which is 0x340E0.
// CHECK: aie.runtime_sequence
// CHECK-NOT: aie.trace.start_config
// CHECK: %[[REGISTER:.*]] = arith.constant 213216
// CHECK-NEXT: %[[EVENTS:.*]] = arith.constant 6689
// CHECK-NEXT: aiex.npu.write32(%[[REGISTER]], %[[EVENTS]]) {column = 0 : i32, row = 2 : i32}

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  aie.trace @watch(%a) {
    aie.trace.packet id = 7 type = core
    aie.trace.event<"INSTR_EVENT_0">
    aie.trace.event<"LOCK_STALL">
    aie.trace.start broadcast = 15
    aie.trace.stop broadcast = 14
  }
  aie.runtime_sequence() {
    aie.trace.start_config @watch
  }
}
