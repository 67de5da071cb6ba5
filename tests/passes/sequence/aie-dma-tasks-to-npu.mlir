// Turns a task into what the controller does: write the descriptor, patch in the host buffer's
// address, push it on the channel's queue, and wait for its token.

// RUN: aie-opt --aie-dma-tasks-to-npu %s | FileCheck %s

// The offset of 8 elements is one of 32 bytes.
// CHECK: aiex.npu.writebd {bd_id = 2 : i32, buffer_length = 16 : i32, buffer_offset = 32 : i32
// CHECK: aiex.npu.address_patch(%c32_i32 : i32) {{.*}}arg_idx = 0
// CHECK: aiex.npu.push_queue(0, 0, MM2S : 0) bd_id %c2_i32 repeat %c0_i32 {issue_token = true}
// CHECK: aiex.npu.sync

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.runtime_sequence(%x : memref<64xi32>) {
    %t = aiex.dma_configure_task(%shim, MM2S, 0) {
      aie.dma_bd(%x : memref<64xi32> offset = 8 len = 16) {bd_id = 2 : i32}
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%t)
    aiex.dma_await_task(%t)
  }
}
