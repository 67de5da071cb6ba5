// Finds a way for each flow through the stream switches, and replaces the flow by their settings.
// What leaves one switch to the north enters the next from the south, on the same channel.

// RUN: aie-opt --aie-create-pathfinder-flows %s | FileCheck %s

// CHECK-NOT: aie.flow
// CHECK: aie.switchbox(%mem_tile_0_1)
// CHECK-NEXT: aie.connect<DMA : 0, North : [[LOWER:[0-9]]]>
// CHECK: aie.switchbox(%tile_0_2)
// CHECK-NEXT: aie.connect<South : [[LOWER]], North : [[UPPER:[0-9]]]>
// CHECK: aie.switchbox(%tile_0_3)
// CHECK-NEXT: aie.connect<South : [[UPPER]], DMA : 1>
// CHECK-NOT: aie.flow

aie.device(npu2_1col) {
  %mem = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aie.flow(%mem, DMA : 0, %b, DMA : 1)
}
