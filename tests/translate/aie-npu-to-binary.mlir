// Encodes a lowered sequence as the controller's instruction stream: a header of four words, which
// ends with the counts of ops and bytes, and then each op.

// RUN: aie-translate --aie-npu-to-binary --aie-output-binary=false %s | FileCheck %s

// CHECK: 06040100
// CHECK-NEXT: 00000101
// CHECK-NEXT: 00000001
// CHECK-NEXT: 00000028
// A write: its opcode, a word of padding, a 64-bit address, the value and its own size.
// CHECK-NEXT: 00000000
// CHECK-NEXT: 00000000
// CHECK-NEXT: 0021F030
// CHECK-NEXT: 00000000
// CHECK-NEXT: 00000005
// CHECK-NEXT: 00000018

aie.device(npu2_1col) {
  aie.runtime_sequence() {
    %address = arith.constant 0x21F030 : i32
    %value = arith.constant 5 : i32
    aiex.npu.write32(%address, %value) : i32, i32
  }
}
