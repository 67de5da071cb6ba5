// Adds a sequence whose register writes configure the device, as loading its PDI would. Here one
// sets lock 3 of tile (0, 2), at 0x21F030, to 2.

// RUN: aie-opt --convert-aie-to-transaction %s | FileCheck %s

// CHECK: aie.runtime_sequence @configure()
// CHECK: aiex.npu.write32(%c2224176_i32, %c2_i32)
// CHECK-NEXT: }

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %ready = aie.lock(%a, 3) {init = 2 : i32}
}
