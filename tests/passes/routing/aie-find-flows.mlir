// The reverse of routing: follows the switches' settings, and adds a flow for each stream that they
// carry.

// RUN: aie-opt --aie-find-flows %s | FileCheck %s

// CHECK: aie.flow(%tile_0_2, DMA : 0, %tile_0_3, DMA : 1)
// CHECK-NOT: aie.flow

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aie.switchbox(%a) {
    aie.connect<DMA : 0, North : 3>
  }
  aie.switchbox(%b) {
    aie.connect<South : 3, DMA : 1>
  }
}
