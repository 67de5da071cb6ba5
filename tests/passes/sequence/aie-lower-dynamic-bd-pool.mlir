// In a loop whose length is known only at run time, descriptors cannot be numbered in advance. Each
// task takes one from its tile's pool, and gives it back when it is freed.

// RUN: aie-opt --aie-lower-dynamic-bd-pool %s | FileCheck %s

// CHECK: scf.for
// CHECK-NEXT: %[[ID:.*]] = aiex.dma_bd_pool_pop(0, 0)
// CHECK-NEXT: aiex.dma_configure_task({{.*}}) bd_id %[[ID]]
// CHECK: aiex.dma_await_task
// CHECK-NEXT: aiex.dma_bd_pool_push(0, 0) bd_id %[[ID]]

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.runtime_sequence(%x : memref<64xi32>, %n : index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 {
      %t = aiex.dma_configure_task(%shim, MM2S, 0) {
        aie.dma_bd(%x : memref<64xi32> offset = 0 len = 16)
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%t)
      aiex.dma_await_task(%t)
      aiex.dma_free_task(%t)
    }
  }
}
