// Refuses a broadcast that is too shallow for its repeats, since it would deadlock. It changes
// nothing in a design that is deep enough.

// RUN: aie-opt --aie-objectfifo-liveness --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK: aie.objectfifo @weights({{.*}}, 3 : i32) {repeat_count = 3 : i32}

aie.device(npu2_1col) {
  %mem = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aie.objectfifo @weights(%mem, {%a, %b}, 3 : i32) {repeat_count = 3 : i32} : !aie.objectfifo<memref<8xi32>>
}

// -----

aie.device(npu2_1col) {
  %mem = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  // expected-error@+1 {{'weights' is 2 deep, but with 3 repeats its broadcast can have 6 objects}}
  aie.objectfifo @weights(%mem, {%a, %b}, 2 : i32) {repeat_count = 3 : i32} : !aie.objectfifo<memref<8xi32>>
}
