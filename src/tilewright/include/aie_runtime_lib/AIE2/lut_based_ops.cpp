// The tables of mlir-aie's exponential, for kernels that look them up themselves.
//
// An argument with 8 fractional bits is split into bytes. The `i` tables hold the exponential of
// the signed upper byte, and the `f` tables that of the lower, as bfloat16 laid out for aie::lut.
#include <aie_api/aie.hpp>

namespace library {

constexpr int16 exponential_bits(double x) {
  double power = 1, term = 1;
  for (int n = 1; n < 12; n++)
    power += term *= x / 1024 / n;
  for (int i = 0; i < 10; i++)
    power *= power;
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

} // namespace library

// Under other C++ names, since a kernel may declare these as arrays in the same file.
#define EXPONENTIAL_TABLE(name, upper)                                                             \
  extern const library::exponential_table<upper> name##_contents __asm__(#name) = {};
EXPONENTIAL_TABLE(exp_ilut_ab, true)
EXPONENTIAL_TABLE(exp_ilut_cd, true)
EXPONENTIAL_TABLE(exp_flut_ab, false)
EXPONENTIAL_TABLE(exp_flut_cd, false)
