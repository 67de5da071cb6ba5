// A core takes a FIFO's buffers in turn. Unrolling its loop by the FIFO's depth makes each access
// name one fixed buffer.

// RUN: aie-opt --aie-objectFifo-stateful-transform --aie-objectFifo-unroll %s | FileCheck %s

// CHECK: scf.for {{.*}} = %c0 to %c8 step %c2
// CHECK-NEXT: aie.use_lock(%f_prod_lock_0, AcquireGreaterEqual
// CHECK: memref.store {{.*}}, %f_buff_0[
// CHECK-NEXT: aie.use_lock(%f_cons_lock_0, Release
// CHECK: aie.use_lock(%f_prod_lock_0, AcquireGreaterEqual
// CHECK: memref.store {{.*}}, %f_buff_1[
// CHECK-NEXT: aie.use_lock(%f_cons_lock_0, Release
// CHECK-NEXT: }

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aie.objectfifo @f(%a, {%b}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.core(%a) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %i = %c0 to %c8 step %c1 {
      %view = aie.objectfifo.acquire @f(Produce, 1) : !aie.objectfifosubview<memref<4xi32>>
      %object = aie.objectfifo.subview.access %view[0] : !aie.objectfifosubview<memref<4xi32>> -> memref<4xi32>
      %n = arith.index_cast %i : index to i32
      memref.store %n, %object[%c0] : memref<4xi32>
      aie.objectfifo.release @f(Produce, 1)
    }
    aie.end
  }
}
