// Replaces the load of a design by the load of an empty one, which resets the array, and the
// register writes that configure the design.

// RUN: aie-opt --aie-expand-load-pdi %s | FileCheck %s

// Lock 3 of tile (0, 2) lies at 2224176, which is 0x21F030.
// CHECK: aie.device(npu2_1col) @[[EMPTY:empty_[0-9]+]]
// CHECK: aiex.npu.load_pdi {device_ref = @[[EMPTY]]
// CHECK: aiex.npu.write32(%c2224176_i32, %c2_i32)

aie.device(npu2_1col) {
  aie.runtime_sequence() {
    aiex.npu.load_pdi {device_ref = @stage}
  }
}
aie.device(npu2_1col) @stage {
  %a = aie.tile(0, 2)
  %ready = aie.lock(%a, 3) {init = 2 : i32}
}
