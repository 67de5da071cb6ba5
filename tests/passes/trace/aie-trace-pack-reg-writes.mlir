// Merges a trace's fields that share a register into one write. Here two events, numbers 33 and 26,
// fill the two low bytes of one.

// RUN: aie-opt --aie-trace-to-config --aie-trace-pack-reg-writes %s | FileCheck %s

// 6689 is 0x1A21, and 32639 is 0x7F7F.
// CHECK: register = "Trace_Event0" value = 6689 mask = 32639
// CHECK-NOT: aie.trace.reg

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  aie.trace @watch(%a) {
    aie.trace.packet id = 7 type = core
    aie.trace.event<"INSTR_EVENT_0">
    aie.trace.event<"LOCK_STALL">
    aie.trace.start broadcast = 15
    aie.trace.stop broadcast = 14
  }
}
