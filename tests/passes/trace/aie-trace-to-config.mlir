// Replaces the description of a trace by the register fields that it stands for.

// RUN: aie-opt --aie-trace-to-config %s | FileCheck %s

// CHECK: aie.trace.config @watch_config(%tile_0_2) packet_type = core
// CHECK: "Trace_Control1" field = "ID" value = 7
// CHECK: "Trace_Control0" field = "Trace_Start_Event" value = 122
// CHECK: "Trace_Control0" field = "Trace_Stop_Event" value = 121
// CHECK: "Trace_Event0" field = "Trace_Event0" value = "INSTR_EVENT_0"
// CHECK: "Trace_Event0" field = "Trace_Event1" value = "LOCK_STALL"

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
