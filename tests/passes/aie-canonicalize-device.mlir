// The oldest designs name no device. Their ops are put into one for the first Versal part.

// RUN: aie-opt --aie-canonicalize-device %s | FileCheck %s

// CHECK: aie.device(xcvc1902) {
// CHECK-NEXT: aie.tile(3, 4)

%t = aie.tile(3, 4)
