// The controller has no branches, so a sequence's loop of constant length is written out.

// RUN: aie-opt --aie-unroll-runtime-sequence-loops %s | FileCheck %s

// CHECK-NOT: scf.for
// CHECK: aiex.npu.write32(%c0_i32
// CHECK: aiex.npu.write32(%c4_i32
// CHECK: aiex.npu.write32(%c8_i32
// CHECK-NOT: aiex.npu.write32

aie.device(npu2_1col) {
  aie.runtime_sequence() {
    %c0 = arith.constant 0 : i32
    %c4 = arith.constant 4 : i32
    %c12 = arith.constant 12 : i32
    scf.for %address = %c0 to %c12 step %c4 : i32 {
      aiex.npu.write32(%address, %c12) : i32, i32
    }
  }
}
