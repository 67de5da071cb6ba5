// Computes a value once: a pure op that repeats an earlier one is replaced by it.

// RUN: aie-opt --cse %s | FileCheck %s

// CHECK: %[[SUM:.*]] = arith.addi
// CHECK-NEXT: arith.muli %[[SUM]], %[[SUM]]

func.func @square_of_sum(%x : i32, %y : i32) -> i32 {
  %first = arith.addi %x, %y : i32
  %second = arith.addi %x, %y : i32
  %square = arith.muli %first, %second : i32
  return %square : i32
}
