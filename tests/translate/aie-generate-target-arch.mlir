// Prints the architecture of the device's cores, which a build needs to choose the kernels' target.

// RUN: aie-translate --aie-generate-target-arch --split-input-file %s | FileCheck %s

// CHECK: AIE2{{$}}
// CHECK: AIE2p

aie.device(npu1) {
  %a = aie.tile(0, 2)
}

// -----

aie.device(npu2) {
  %a = aie.tile(0, 2)
}
