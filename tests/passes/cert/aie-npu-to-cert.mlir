// Turns a sequence into a job for the CERT firmware. A register write stays one, and a block write
// becomes a transfer by the microcontroller's own DMA.

// RUN: aie-opt --aie-npu-to-cert %s | FileCheck %s

// CHECK: aiex.cert.uc_dma_chain @[[CHAIN:[a-z0-9_]+]]
// CHECK-NEXT: aiex.cert.uc_dma_bd @words, 2098176, 3, false
// CHECK: aiex.cert.job
// CHECK-NEXT: aiex.cert.write32(4096, 77)
// CHECK-NEXT: aiex.cert.uc_dma_write_des_sync(@[[CHAIN]])

aie.device(npu2) {
  memref.global "private" constant @words : memref<3xi32> = dense<[7, 8, 9]>
  aie.runtime_sequence() {
    %address = arith.constant 4096 : i32
    %value = arith.constant 77 : i32
    aiex.npu.write32(%address, %value) : i32, i32
    %words = memref.get_global @words : memref<3xi32>
    aiex.npu.blockwrite(%words) {address = 2098176 : ui32} : memref<3xi32>
  }
}
