// Sets a lock from the sequence, by a write to its register. A core tile's locks lie 16 bytes
// apart, from 0x1F000 on.

// RUN: aie-opt --aie-lower-set-lock %s | FileCheck %s

// CHECK: aiex.npu.write32(%c127024_i32, %c5_i32) {column = 0 : i32, row = 2 : i32}
// CHECK-NOT: aiex.set_lock

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %ready = aie.lock(%a, 3) {init = 2 : i32}
  aie.runtime_sequence() {
    aiex.set_lock(%ready, 5)
  }
}
