// Prints CERT control code as assembly, job by job.

// RUN: aie-translate --aie-cert-to-asm %s | FileCheck %s

// CHECK: .attach_to_group 0
// CHECK: START_JOB 3
// CHECK-NEXT: WRITE_32 0x00001000, 0x0000004d
// CHECK-NEXT: MASK_WRITE_32 0x00002000, 0x0000000f, 0x00000005
// CHECK-NEXT: END_JOB
// CHECK: .eop
// CHECK: EOF

aie.device(xcve3858) {
  aiex.cert.page {
    aiex.cert.job(3) {
      aiex.cert.write32(4096, 77)
      aiex.cert.maskwrite32(8192, 15, 5)
    }
  }
}
