// A sequence with scalar arguments has no fixed instruction stream. This makes a C++ function that
// builds the stream from the arguments, on the host.

// RUN: aie-translate --aie-npu-to-cpp %s | FileCheck %s

// CHECK: generate_txn_main_sequence({{.*}} int32_t [[GAIN:v[0-9]+]])
// CHECK: emit({0x0u, 0x0u, 0x1000u, 0x0u, uint32_t(int32_t([[GAIN]])), 0x18u});
// CHECK: return words;

aie.device(npu2_1col) {
  aie.runtime_sequence(%gain : i32) {
    %address = arith.constant 4096 : i32
    aiex.npu.write32(%address, %gain) : i32, i32
  }
}
