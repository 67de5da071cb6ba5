// A task may name its channel by a symbol, such as a FIFO's. This pass puts the tile, direction and
// channel in the symbol's place.

// RUN: aie-opt --aie-substitute-shim-dma-allocations %s | FileCheck %s

// CHECK: %[[TASK:.*]] = aiex.dma_configure_task(%shim_noc_tile_0_0, MM2S, 1)
// CHECK-NEXT: aie.dma_bd({{.*}} offset = 0 len = 16)
// CHECK: aiex.dma_start_task(%[[TASK]])

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 1)
  aie.runtime_sequence(%x : memref<64xi32>) {
    %t = aiex.dma_configure_task_for @in {
      aie.dma_bd(%x : memref<64xi32> offset = 0 len = 16)
      aie.end
    }
    aiex.dma_start_task(%t)
  }
}
