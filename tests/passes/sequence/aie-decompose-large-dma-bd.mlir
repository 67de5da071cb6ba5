// A dimension of a shim's descriptor counts up to 1023. A longer one is factored into two that
// visit the same elements.

// RUN: aie-opt --aie-decompose-large-dma-bd %s | FileCheck %s

// CHECK: aiex.npu.dma_memcpy_nd(%arg0[0, 0, 0, 0][1, 1, 4, 512][0, 0, 1536, 3])
// CHECK-NOT: aiex.npu.dma_memcpy_nd

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 1)
  aie.runtime_sequence(%x : memref<6144xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 2048][0, 0, 0, 3]) {id = 0 : i64, metadata = @in} : memref<6144xi32>
  }
}
