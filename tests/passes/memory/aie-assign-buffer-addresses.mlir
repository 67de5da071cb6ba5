// Gives each buffer an address above the core's stack. Buffers go to different banks of 16 KiB
// where they fit, so that they can be read in the same cycle.

// RUN: aie-opt --aie-assign-buffer-addresses %s | FileCheck %s

// CHECK: %x = aie.buffer(%tile_0_2) {address = 1024 : i32, mem_bank = 0
// CHECK: %y = aie.buffer(%tile_0_2) {address = 16384 : i32, mem_bank = 1

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %x = aie.buffer(%a) {sym_name = "x"} : memref<512xi32>
  %y = aie.buffer(%a) {sym_name = "y"} : memref<256xi32>
  aie.core(%a) {
    aie.end
  } {stack_size = 1024 : i32}
}
