// Writes the device's configuration as CDO files, the register writes that a PDI holds. `--cdo-
// debug` lists them: here lock 3 of tile (0, 2) is set to 2.

// RUN: mkdir -p %t
// RUN: aie-translate --aie-generate-cdo --cdo-debug --work-dir-path=%t %s | FileCheck %s

// CHECK: (Write64): Address: 0x000000000021F030 Data: 0x00000002
// CHECK-NOT: Write

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %ready = aie.lock(%a, 3) {init = 2 : i32}
}
