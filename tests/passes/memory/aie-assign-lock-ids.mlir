// Gives each lock without an id the lowest one that is free on its tile.

// RUN: aie-opt --aie-assign-lock-ids %s | FileCheck %s

// CHECK: %first = aie.lock(%tile_0_2, 1)
// CHECK: %fixed = aie.lock(%tile_0_2, 0)
// CHECK: %elsewhere = aie.lock(%tile_0_3, 0)

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  %first = aie.lock(%a) {sym_name = "first"}
  %fixed = aie.lock(%a, 0) {sym_name = "fixed"}
  %elsewhere = aie.lock(%b) {sym_name = "elsewhere"}
}
