// Lets one sequence drive other designs: each `aiex.configure` becomes a load of that design,
// followed by the bodies of the sequences that it runs.

// RUN: aie-opt --aie-materialize-runtime-sequences %s | FileCheck %s

// CHECK-NOT: aiex.configure
// CHECK: aiex.npu.load_pdi {device_ref = @stage}
// CHECK-NEXT: aiex.npu.write32(%c4096_i32, %c77_i32)
// CHECK: aie.device(npu2_1col) @stage

aie.device(npu2_1col) {
  aie.runtime_sequence() {
    aiex.configure @stage {
      aiex.run @work() : ()
    }
  }
}
aie.device(npu2_1col) @stage {
  aie.runtime_sequence @work() {
    %address = arith.constant 4096 : i32
    %value = arith.constant 77 : i32
    aiex.npu.write32(%address, %value) : i32, i32
  }
}
