// A parameter is a value that the host changes between runs. Each gets a slot in the scratchpad,
// and a transfer that is offset by one then names the slot.

// RUN: aie-opt --aie-lower-scratchpad-parameters %s | FileCheck %s

// CHECK: @gain : i32 {{.*}}state_table_idx = 0
// CHECK: @start : i32 {{.*}}state_table_idx = 1
// CHECK: aiex.npu.create_scratchpad {size = 8
// CHECK-NEXT: aiex.npu.dma_memcpy_nd{{.*}}offset_state_table_idx = 1

aiex.scratchpad_parameter @gain : i32
aiex.scratchpad_parameter @start : i32
aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 1)
  aie.runtime_sequence(%x : memref<64xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {id = 0 : i64, metadata = @in, offset_parameter = @start} : memref<64xi32>
  }
}
