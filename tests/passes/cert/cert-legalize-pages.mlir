// The firmware loads control code a page at a time. This pass puts each job into a page, and gives
// the load of a PDI a page to itself.

// RUN: aie-opt --cert-legalize-pages %s | FileCheck %s

// CHECK: aiex.cert.page
// CHECK-NEXT: aiex.cert.job
// CHECK-NEXT: aiex.cert.write32(4096, 1)
// CHECK-NEXT: }
// CHECK: aiex.cert.page
// CHECK-NEXT: aiex.cert.job
// CHECK-NEXT: aiex.cert.load_pdi(1, @next)
// CHECK-NEXT: }
// CHECK: aiex.cert.page
// CHECK-NEXT: aiex.cert.job
// CHECK-NEXT: aiex.cert.write32(4096, 2)
// CHECK-NEXT: }

aie.device(xcve3858) {
  aiex.cert.section @next {
  }
  aiex.cert.job(1) {
    aiex.cert.write32(4096, 1)
    aiex.cert.load_pdi(1, @next)
    aiex.cert.write32(4096, 2)
  }
}
