// Writes the linker script of one core. Its own memory starts at 0x70000 and its southern
// neighbour's at 0x40000, and each buffer is a symbol there.

// RUN: aie-translate --aie-generate-ldscript --tilecol=0 --tilerow=3 %s | FileCheck %s

// The kernel's own data may have what the stack and the buffers leave.
// CHECK: data (!RX) : ORIGIN = 0x70440, LENGTH = 0xFBC0
// CHECK: . = 0x40800;
// CHECK-NEXT: shared = .;
// CHECK-NEXT: . += 0x20;
// CHECK: . = 0x70400;
// CHECK-NEXT: own = .;
// CHECK-NEXT: . += 0x40;
// CHECK: PROVIDE(main = core_0_3);

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  %shared = aie.buffer(%a) {sym_name = "shared", address = 2048 : i32} : memref<8xi32>
  %own = aie.buffer(%b) {sym_name = "own", address = 1024 : i32} : memref<16xi32>
  aie.core(%b) {
    aie.end
  }
}
