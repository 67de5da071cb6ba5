// Turns a block write into a control packet with the same address and words.

// RUN: aie-opt --aie-txn-to-ctrl-packet %s | FileCheck %s

// CHECK: aiex.control_packet {address = 2098176 : ui32, data = array<i32: 7, 8, 9>, opcode = 0
// CHECK-NOT: aiex.npu.blockwrite

aie.device(npu2_1col) {
  memref.global "private" constant @words : memref<3xi32> = dense<[7, 8, 9]>
  aie.runtime_sequence() {
    %words = memref.get_global @words : memref<3xi32>
    aiex.npu.blockwrite(%words) {address = 2098176 : ui32} : memref<3xi32>
  }
}
