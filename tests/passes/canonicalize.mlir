// Folds arithmetic on constants and drops values that nothing uses.

// RUN: aie-opt --canonicalize %s | FileCheck %s

// CHECK: func.func @area
// CHECK-NEXT: %[[AREA:.*]] = arith.constant 42 : i32
// CHECK-NEXT: return %[[AREA]]

func.func @area() -> i32 {
  %six = arith.constant 6 : i32
  %seven = arith.constant 7 : i32
  %unused = arith.addi %six, %seven : i32
  %area = arith.muli %six, %seven : i32
  return %area : i32
}
