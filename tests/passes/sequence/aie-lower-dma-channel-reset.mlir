// Resets a DMA channel by setting the reset bit of its control register, and clearing it again.

// RUN: aie-opt --aie-lower-dma-channel-reset %s | FileCheck %s

// CHECK: aiex.npu.maskwrite32(%c122368_{{.*}}, %c2_{{.*}}, %c2_{{.*}}) {column = 0 : i32, row = 2 : i32}
// CHECK: aiex.npu.maskwrite32(%c122368_{{.*}}, %c0_{{.*}}, %c2_{{.*}}) {column = 0 : i32, row = 2 : i32}

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  aie.runtime_sequence() {
    aiex.dma_channel_reset(%a, S2MM, 0)
  }
}
