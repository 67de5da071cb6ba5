// Turns a multicast into one flow for each destination, all from the same port.

// RUN: aie-opt --aie-lower-multicast %s | FileCheck %s

// CHECK-NOT: aiex.multicast
// CHECK: aie.flow(%mem_tile_0_1, DMA : 2, %tile_0_2, DMA : 0)
// CHECK-NEXT: aie.flow(%mem_tile_0_1, DMA : 2, %tile_0_3, DMA : 1)

aie.device(npu2_1col) {
  %mem = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aiex.multicast(%mem, DMA : 2) {
    aiex.multi_dest<%a, DMA : 0>
    aiex.multi_dest<%b, DMA : 1>
  }
}
