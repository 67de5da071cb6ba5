// A core knows a lock by one number, which also says whose it is: those of the tile to the south
// start at 0, and its own at 48. This pass puts that number in the lock's place.

// RUN: aie-opt --aie-localize-locks %s | FileCheck %s

// CHECK-DAG: %[[SOUTH:.*]] = arith.constant 5 : index
// CHECK-DAG: %[[OWN:.*]] = arith.constant 50 : index
// CHECK: aie.use_lock(%[[SOUTH]], AcquireGreaterEqual
// CHECK: aie.use_lock(%[[OWN]], Release

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  %south = aie.lock(%a, 5)
  %own = aie.lock(%b, 2)
  aie.core(%b) {
    %one = arith.constant 1 : i32
    aie.use_lock(%south, AcquireGreaterEqual, %one)
    aie.use_lock(%own, Release, %one)
    aie.end
  }
}
