// Turns a transfer into plain register writes: a block for the descriptor, a patch of its address,
// and a write to the channel's queue.

// RUN: aie-opt --aie-dma-to-npu %s | FileCheck %s

// Descriptor 2 lies at 0x1D040 and starts with its length; the queue of MM2S 1 is at 0x1D21C.
// CHECK: memref.global {{.*}} : memref<8xi32> = dense<[16,
// CHECK: aiex.npu.blockwrite({{.*}}) {address = 118848 : ui32}
// CHECK: aiex.npu.address_patch(%c32_i32 : i32) {addr = 118852 : ui32, arg_idx = 0 : i32}
// CHECK: aiex.npu.write32(%c119324_i32, %c2_i32)

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 1)
  aie.runtime_sequence(%x : memref<64xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 8][1, 1, 1, 16][0, 0, 0, 1]) {id = 2 : i64, metadata = @in} : memref<64xi32>
  }
}
