// Adds a sequence that configures the device by control packets, which travel on the streams. Here
// one sets lock 3 of tile (0, 2), at 0x21F030, to 2.

// RUN: aie-opt --convert-aie-to-control-packets %s | FileCheck %s

// CHECK: aie.runtime_sequence @configure()
// CHECK-NEXT: aiex.control_packet {address = 2224176 : ui32, data = array<i32: 2>, opcode = 0
// CHECK-NOT: aiex.control_packet

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %ready = aie.lock(%a, 3) {init = 2 : i32}
}
