// The tables of mlir-aie's runtime library, for kernels that look them up themselves.
//
// For the exponential, an argument with 8 fractional bits is split into bytes. The `i` tables hold
// the exponential of the signed upper byte, and the `f` tables that of the lower, as bfloat16.
// All but the table of reciprocals are laid out for aie::lut.
#include <aie_api/aie.hpp>

namespace library {

constexpr double exponential(double x) {
  double power = 1, term = 1;
  for (int n = 1; n < 12; n++)
    power += term *= x / 1024 / n;
  for (int i = 0; i < 10; i++)
    power *= power;
  return power;
}

constexpr int16 exponential_bits(double x) {
  double power = exponential(x);
  bfloat16 largest = std::numeric_limits<bfloat16>::max();
  return __builtin_bit_cast(int16, power < double(largest) ? bfloat16(power) : largest);
}

template <bool Upper> struct alignas(aie::vector_decl_align) exponential_table {
  constexpr exponential_table() {
    for (int i = 0; i < 512; i++) {
      int entry = i / 16 * 8 + i % 8;
      bits[i] = exponential_bits(Upper ? int8(entry) : entry / 256.);
    }
  }
  int16 bits[512];
};

// The 7 stored bits of the bfloat16 nearest to 1 / x, by the same bits of x.
struct alignas(aie::vector_decl_align) reciprocal_table {
  constexpr reciprocal_table() {
    for (int i = 0; i < 128; i++)
      bits[i] = int(32768. / (128 + i) + .5) % 128;
  }
  uint8 bits[128];
};

// A slope and an offset for each quarter from -4 to 4. The lines at the two ends are level, since
// they also serve all arguments beyond.
struct alignas(aie::vector_decl_align) tanh_table {
  static constexpr double tanh(double x) { return 1 - 2 / (exponential(2 * x) + 1); }

  constexpr tanh_table() {
    for (int i = 0; i < 64; i++) {
      int entry = i / 4 * 2 + i % 2;
      double low = entry / 4. - 4, high = low + .25, middle = low + .125;
      bool level = entry == 0 || entry == 31;
      float slope = level ? 0.f : float(bfloat16(4 * (tanh(high) - tanh(low))));
      // Halfway between the chord and the curve, except that tanh(0) stays 0.
      double height = (tanh(low) + tanh(high)) / 4 + tanh(middle) / 2;
      lines[2 * i] = slope;
      lines[2 * i + 1] = level ? (entry ? 1 : -1) : low * high == 0 ? 0 : height - slope * middle;
    }
  }
  float lines[128];
};

} // namespace library

// Under other C++ names, since a kernel may declare these as arrays in the same file.
#define LIBRARY_TABLE(name, type) extern const library::type name##_contents __asm__(#name) = {};
LIBRARY_TABLE(exp_ilut_ab, exponential_table<true>)
LIBRARY_TABLE(exp_ilut_cd, exponential_table<true>)
LIBRARY_TABLE(exp_flut_ab, exponential_table<false>)
LIBRARY_TABLE(exp_flut_cd, exponential_table<false>)
LIBRARY_TABLE(m_inv_lut, reciprocal_table)
LIBRARY_TABLE(tanh_lut_ab, tanh_table)
LIBRARY_TABLE(tanh_lut_cd, tanh_table)
