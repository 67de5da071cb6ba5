// Refuses control code that would hang the firmware. Only the jobs of one page run together, so
// they can meet at a local barrier, and jobs of two pages never can.

// RUN: aie-opt --aie-cert-verify --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK: aiex.cert.page
// CHECK: aiex.cert.job(0)
// CHECK-NOT: aiex.cert.page
// CHECK: aiex.cert.job(1)

aie.device(xcve3858) {
  aiex.cert.page {
    aiex.cert.job(0) {
      aiex.cert.local_barrier(lb0, 2)
    }
    aiex.cert.job(1) {
      aiex.cert.local_barrier(lb0, 2)
    }
  }
}

// -----

aie.device(xcve3858) {
  aiex.cert.page {
    aiex.cert.job(0) {
      // expected-note@+1 {{here}}
      aiex.cert.local_barrier(lb0, 2)
    }
  }
  aiex.cert.page {
    aiex.cert.job(1) {
      // expected-error@+1 {{lb0 is used on two pages}}
      aiex.cert.local_barrier(lb0, 2)
    }
  }
}
