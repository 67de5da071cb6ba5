// A `bd_chain` is a template of descriptors. Each start of one becomes a task of its own, with the
// arguments filled in.

// RUN: aie-opt --aie-materialize-bd-chains %s | FileCheck %s

// CHECK: aie.runtime_sequence(%[[X:.*]]: memref<64xi32>)
// CHECK-NEXT: %[[TASK:.*]] = aiex.dma_configure_task(%shim_noc_tile_0_0, MM2S, 1)
// CHECK-NEXT: aie.dma_bd(%[[X]] : memref<64xi32> offset = 48 len = 16)
// CHECK: aiex.dma_start_task(%[[TASK]])

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.bd_chain @tail(%data : memref<64xi32>) {
    aie.dma_bd(%data : memref<64xi32> offset = 48 len = 16)
    aie.end
  }
  aie.runtime_sequence(%x : memref<64xi32>) {
    %t = aiex.dma_start_bd_chain @tail(%x) : (memref<64xi32>) on (%shim, MM2S, 1)
  }
}
