// Numbers the buffer descriptors of a tile's DMA program, and tells each the number of the next. A
// memory tile's odd channels can only use the descriptors from 24 on.

// RUN: aie-opt --aie-assign-bd-ids %s | FileCheck %s

// CHECK: offset = 0 len = 8) {bd_id = 24 : i32, next_bd_id = 25 : i32}
// CHECK: offset = 8 len = 8) {bd_id = 25 : i32, next_bd_id = 24 : i32}

aie.device(npu2_1col) {
  %mem = aie.tile(0, 1)
  %x = aie.buffer(%mem) {sym_name = "x"} : memref<16xi32>
  aie.memtile_dma(%mem) {
    aie.dma_start(S2MM, 1, ^ping, ^end)
  ^ping:
    aie.dma_bd(%x : memref<16xi32> offset = 0 len = 8)
    aie.next_bd ^pong
  ^pong:
    aie.dma_bd(%x : memref<16xi32> offset = 8 len = 8)
    aie.next_bd ^ping
  ^end:
    aie.end
  }
}
