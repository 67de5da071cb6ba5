// Gives each logical tile a free place of its kind, and keeps the coordinates that the user fixed.

// RUN: aie-opt --aie-place-tiles %s | FileCheck %s

// CHECK-DAG: %[[PINNED:.*]] = aie.tile(0, 2)
// CHECK-DAG: %[[FREE:.*]] = aie.tile(0, {{[345]}})
// CHECK-DAG: %[[SHIM:.*]] = aie.tile(0, 0)
// CHECK-NOT: aie.logical_tile
// CHECK: aie.flow(%[[SHIM]], DMA : 0, %[[FREE]], DMA : 0)
// CHECK-NEXT: aie.flow(%[[FREE]], DMA : 0, %[[PINNED]], DMA : 1)

aie.device(npu2_1col) {
  %pinned = aie.logical_tile<CoreTile>(0, 2)
  %free = aie.logical_tile<CoreTile>(?, ?)
  %shim = aie.logical_tile<ShimNOCTile>(?, ?)
  aie.flow(%shim, DMA : 0, %free, DMA : 0)
  aie.flow(%free, DMA : 0, %pinned, DMA : 1)
}
