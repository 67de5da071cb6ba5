// An innermost loop gets copies of its body, each with its own index, and a longer step.
// RUN: aie-opt --affine-loop-unroll="unroll-factor=2" %s | FileCheck %s
// CHECK: affine.for {{.*}} = 0 to 8 step 2
// CHECK: affine.store
// CHECK: %[[NEXT:.*]] = affine.apply
// CHECK: affine.store {{.*}}[%[[NEXT]]]
func.func @fill(%a: memref<8xi32>, %v: i32) {
  affine.for %i = 0 to 8 {
    affine.store %v, %a[%i] : memref<8xi32>
  }
  return
}
