// Exponential, reciprocal and tanh under the names that mlir-aie's runtime library gives them.
// They have the errors of that library's, and their own copy of its tables.
#ifndef __LUT_BASED_OPS_H__
#define __LUT_BASED_OPS_H__

#include "lut_tables.h"

extern int16 exp_ilut_ab[512], exp_ilut_cd[512], exp_flut_ab[512], exp_flut_cd[512];
extern unsigned char m_inv_lut[128];
extern float tanh_lut_ab[], tanh_lut_cd[];

namespace library {
template <class Table> inline constexpr Table contents = {};
}

// The argument has 16 bits, of which 8 are a fraction, so beyond 128 either way it wraps.
inline __aie_inline v16accfloat getExpBf16(v16bfloat16 x) {
  using table = aie::lut<4, bfloat16, bfloat16>;
  auto keys = aie::to_fixed_floor<int16>(aie::vector<bfloat16, 16>(x), 8).cast_to<uint16>();
  auto factor = [&](const void *entries, int dropped_bits) __aie_inline {
    table both(256, entries, entries);
    return aie::parallel_lookup<uint16, table, aie::lut_oor_policy::truncate>(both, dropped_bits)
        .fetch(keys);
  };
  return aie::mul(factor(&library::contents<library::exponential_table<true>>, 8),
                  factor(&library::contents<library::exponential_table<false>>, 0));
}

// The sign is dropped.
inline __aie_inline bfloat16 getInvBf16(float x) {
  unsigned nearest = (__builtin_bit_cast(uint32, x) + 0x8000) >> 16, fraction = nearest & 127;
  unsigned exponent = 253 + !fraction - (nearest >> 7 & 255);
  return __builtin_bit_cast(
      bfloat16,
      uint16((exponent << 7) + library::contents<library::reciprocal_table>.bits[fraction]));
}

namespace library {
inline __aie_inline aie::accum<accfloat, 16> tanh_line(aie::vector<bfloat16, 16> x) {
  using table = aie::lut<4, float, bfloat16>;
  const void *lines = &library::contents<library::tanh_table>;
  table both(32, lines, lines);
  aie::linear_approx<bfloat16, table> approximation(both, -2, 16);
  return approximation.compute(x);
}
} // namespace library

inline __aie_inline v16bfloat16 getTanhBf16(v16bfloat16 x) {
  return library::tanh_line(x).to_vector<bfloat16>();
}

#endif
