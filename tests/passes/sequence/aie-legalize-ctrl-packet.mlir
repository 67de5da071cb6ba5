// A control packet carries at most four words. A longer one is cut, and each part is addressed 16
// bytes further on.

// RUN: aie-opt --aie-legalize-ctrl-packet %s | FileCheck %s

// CHECK: {address = 2098176 : ui32, data = array<i32: 1, 2, 3, 4>
// CHECK-NEXT: {address = 2098192 : ui32, data = array<i32: 5, 6>
// CHECK-NOT: aiex.control_packet

aie.device(npu2_1col) {
  aie.runtime_sequence() {
    aiex.control_packet {address = 2098176 : ui32, data = array<i32: 1, 2, 3, 4, 5, 6>, opcode = 0 : i32, stream_id = 0 : i32}
  }
}
