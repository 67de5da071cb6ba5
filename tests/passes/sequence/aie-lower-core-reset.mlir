// Resets a core by setting the reset bit of its control register, at 0x32000, and clearing it
// again.

// RUN: aie-opt --aie-lower-core-reset %s | FileCheck %s

// CHECK: aiex.npu.maskwrite32(%c204800_{{.*}}, %c2_{{.*}}, %c2_{{.*}}) {column = 0 : i32, row = 2 : i32}
// CHECK: aiex.npu.maskwrite32(%c204800_{{.*}}, %c0_{{.*}}, %c2_{{.*}}) {column = 0 : i32, row = 2 : i32}

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  aie.runtime_sequence() {
    aiex.core_reset(%a)
  }
}
