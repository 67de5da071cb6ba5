// What the tables of mlir-aie's runtime library hold.
//
// For the exponential, an argument with 8 fractional bits is split into bytes. The upper tables
// hold the exponential of the signed upper byte, and the others that of the lower, as bfloat16.
#pragma once
#include <aie_api/aie.hpp>

namespace library {

// Which entry of `size` bytes stands at a place of a table that is laid out for aie::lut.
constexpr int entry_at(int place, int size) {
  int run = (__AIE_ARCH__ == 20 ? 16 : 32) / size;
  return place / (2 * run) * run + place % run;
}

constexpr double exponential(double x) {
  double power = 1, term = 1;
  for (int n = 1; n < 12; n++) power += term *= x / 1024 / n;
  for (int i = 0; i < 10; i++) power *= power;
  return power;
}

constexpr int16 exponential_bits(double x) {
  double power = exponential(x);
  return power < 0x1.FEp127 ? __builtin_bit_cast(int16, bfloat16(power)) : 0x7F7F;
}

template <bool Upper> struct alignas(aie::vector_decl_align) exponential_table {
  constexpr exponential_table() {
    for (int i = 0; i < 512; i++) {
      int entry = entry_at(i, 2);
      bits[i] = exponential_bits(Upper ? int8(entry) : entry / 256.);
    }
  }
  int16 bits[512];
};

// The 7 stored bits of the bfloat16 nearest to 1 / x, by the same bits of x.
struct alignas(aie::vector_decl_align) reciprocal_table {
  constexpr reciprocal_table() {
    for (int i = 0; i < 128; i++) bits[i] = int(32768. / (128 + i) + .5) % 128;
  }
  uint8 bits[128];
};

// The tangent at the middle of each quarter from -4 to 4, as a slope and an offset. The lines at
// the two ends are level, since they also serve all arguments beyond.
struct alignas(aie::vector_decl_align) tanh_table {
  static constexpr double tanh(double x) { return 1 - 2 / (exponential(2 * x) + 1); }

  constexpr tanh_table() {
    for (int i = 0; i < 64; i++) {
      int entry = entry_at(i, 8);
      double middle = entry / 4. - 3.875, height = tanh(middle);
      bool level = entry == 0 || entry == 31, at_zero = entry == 15 || entry == 16;
      float slope = level ? 0.f : at_zero ? 1.f : float(bfloat16(1 - height * height));
      lines[2 * i] = slope;
      lines[2 * i + 1] = level     ? (entry ? 1 : -1)
                         : at_zero ? 0
                                   : float(bfloat16(height - slope * middle));
    }
  }
  float lines[128];
};

} // namespace library
