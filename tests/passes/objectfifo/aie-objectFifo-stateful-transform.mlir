// Turns an ObjectFifo into hardware: a buffer for each object, one lock that counts free objects
// and one that counts full ones, a ring of DMA descriptors, and a flow between the ends.

// RUN: aie-opt --aie-objectFifo-stateful-transform %s | FileCheck %s

// CHECK-NOT: aie.objectfifo
// CHECK: %[[PING:.*]] = aie.buffer(%tile_0_2) {{.*}} : memref<16xi32>
// CHECK: %[[PONG:.*]] = aie.buffer(%tile_0_2) {{.*}} : memref<16xi32>
// CHECK: %[[FREE:.*]] = aie.lock(%tile_0_2) {init = 2
// CHECK: %[[FULL:.*]] = aie.lock(%tile_0_2) {init = 0
// CHECK: aie.flow(%shim_noc_tile_0_0, DMA : 0, %tile_0_2, DMA : 0)
// CHECK: aie.shim_dma_allocation @in_shim_alloc(%shim_noc_tile_0_0, MM2S, 0)
// CHECK: aie.dma_start(S2MM, 0, ^[[FIRST:bb[0-9]+]],
// CHECK: aie.use_lock(%[[FREE]], AcquireGreaterEqual
// CHECK-NEXT: aie.dma_bd(%[[PING]] : memref<16xi32> offset = 0 len = 16)
// CHECK: aie.use_lock(%[[FULL]], Release
// CHECK: aie.dma_bd(%[[PONG]] :
// CHECK: aie.next_bd ^[[FIRST]]

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %a = aie.tile(0, 2)
  aie.objectfifo @in(%shim, {%a}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
}
