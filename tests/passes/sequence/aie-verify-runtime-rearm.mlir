// The reset of a channel leaves its locks as they were. This pass refuses a design that does not
// set them all again: here `%full` is forgotten.

// RUN: aie-opt --aie-verify-runtime-rearm --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK: aiex.dma_channel_reset(%tile_0_2, S2MM, 1)

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %x = aie.buffer(%a) : memref<8xi32>
  %free = aie.lock(%a, 0) {init = 1 : i32}
  %full = aie.lock(%a, 1)
  aie.mem(%a) {
    %one = arith.constant 1 : i32
    aie.dma_start(S2MM, 0, ^receive, ^end)
  ^receive:
    aie.use_lock(%free, AcquireGreaterEqual, %one)
    aie.dma_bd(%x : memref<8xi32> len = 8)
    // expected-note@+1 {{the channel uses it here}}
    aie.use_lock(%full, Release, %one)
    aie.next_bd ^receive
  ^end:
    aie.end
  }
  aie.runtime_sequence() {
    // expected-error@+1 {{a reset leaves this channel's locks as they are}}
    aiex.dma_channel_reset(%a, S2MM, 0)
    aiex.set_lock(%free, 1)
  }
}

// -----

// A channel with no locks needs nothing more.
aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  aie.runtime_sequence() {
    aiex.dma_channel_reset(%a, S2MM, 1)
  }
}
