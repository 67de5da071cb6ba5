// Gives each task's descriptors ids that no live task has. Once a task is freed, its ids are used
// again.

// RUN: aie-opt --aie-assign-runtime-sequence-bd-ids %s | FileCheck %s

// CHECK: offset = 0 len = 16) {bd_id = 0 : i32}
// CHECK: offset = 16 len = 16) {bd_id = 1 : i32}
// CHECK: offset = 32 len = 16) {bd_id = 0 : i32}

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.runtime_sequence(%x : memref<64xi32>) {
    %first = aiex.dma_configure_task(%shim, MM2S, 0) {
      aie.dma_bd(%x : memref<64xi32> offset = 0 len = 16)
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%first)
    %second = aiex.dma_configure_task(%shim, MM2S, 0) {
      aie.dma_bd(%x : memref<64xi32> offset = 16 len = 16)
      aie.end
    }
    aiex.dma_start_task(%second)
    aiex.dma_await_task(%first)
    aiex.dma_free_task(%first)
    %third = aiex.dma_configure_task(%shim, MM2S, 0) {
      aie.dma_bd(%x : memref<64xi32> offset = 32 len = 16)
      aie.end
    }
    aiex.dma_start_task(%third)
  }
}
