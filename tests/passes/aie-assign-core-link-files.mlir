// Lists on each core the object files of the kernels that it calls, and no others.

// RUN: aie-opt --aie-assign-core-link-files %s | FileCheck %s

// CHECK: aie.core(%tile_0_2)
// CHECK: } {link_files = ["scale.o"]}
// CHECK: aie.core(%tile_0_3)
// CHECK: } {link_files = ["blur.o"]}

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  func.func private @scale() attributes {link_with = "scale.o"}
  func.func private @blur() attributes {link_with = "blur.o"}
  aie.core(%a) {
    func.call @scale() : () -> ()
    aie.end
  }
  aie.core(%b) {
    func.call @blur() : () -> ()
    aie.end
  }
}
