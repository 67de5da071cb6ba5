// A cascade needs no route: each of its two tiles is told on which side the accumulators enter and
// leave.

// RUN: aie-opt --aie-lower-cascade-flows %s | FileCheck %s

// CHECK-NOT: aie.cascade_flow
// CHECK: aie.configure_cascade(%tile_0_2, North, East)
// CHECK-NEXT: aie.configure_cascade(%tile_1_2, West, South)

aie.device(npu2) {
  %left = aie.tile(0, 2)
  %right = aie.tile(1, 2)
  aie.cascade_flow(%left, %right)
}
