// Functions of sixteen floats, to about the precision of a float.
#pragma once
#include "transform.h"

namespace library {

constexpr unsigned float_lanes = 16;
using floats = aie::vector<float, float_lanes>;
using float_sums = aie::accum<accfloat, float_lanes>;

inline __aie_inline floats all(float x) { return aie::broadcast<float, float_lanes>(x); }
inline __aie_inline floats widened(const bfloat16 *from) {
  return float_sums(aie::load_v<float_lanes>(from)).to_vector<float>();
}
inline __aie_inline floats all_widened(bfloat16 x) {
  return float_sums(aie::broadcast<bfloat16, float_lanes>(x)).to_vector<float>();
}

// a * b + c, in nine products of bfloat16.
inline __aie_inline floats fused(floats a, floats b, floats c) {
  return aie::mac(float_sums(c), a, b).to_vector<float>();
}
inline __aie_inline floats product(floats a, floats b) { return aie::mul(a, b); }
// Uses outside inner loops share one copy. Only the core's own types are passed in registers.
inline __attribute__((noinline)) v16float shared_product(v16float a, v16float b) {
  return product(a, b);
}
inline __aie_inline floats negated(floats x) { return aie::sub(all(0), x); }

// The highest power's coefficient comes first.
template <int N> __aie_inline floats polynomial(floats x, const float (&coefficients)[N]) {
  floats sum = all(coefficients[0]);
#pragma clang loop unroll(disable)
  for (int i = 1; i < N; i++) sum = fused(sum, x, all(coefficients[i]));
  return sum;
}

// 2 to the power of x, which is no less than -126. From 128 on it is infinite.
inline __aie_inline floats power_of_two(floats x) {
  // The Taylor series, and a number beside which a float has no fraction.
  static constexpr float series[] = {1.52527338e-5f, 1.54035304e-4f, 1.33335581e-3f, 9.61812911e-3f,
                                     5.55041087e-2f, .240226507f,    .693147181f,    1};
  constexpr float whole = 0x1.8p23f;
  x = aie::min(x, all(128));
  floats shifted = aie::add(x, all(whole));
  floats near_one = polynomial(aie::sub(x, aie::sub(shifted, all(whole))), series);
  auto exponent = aie::sub(shifted.cast_to<int32>(), __builtin_bit_cast(int32, whole));
  return aie::add(near_one.cast_to<int32>(), aie::upshift(exponent, 23)).cast_to<float>();
}
inline __attribute__((noinline)) v16float power_of_e(v16float x) {
  return power_of_two(aie::max(product(x, all(M_LOG2E)), all(-126)));
}

// Halving the bits of a float halves its logarithm, which Newton's steps then refine.
inline __aie_inline floats inverse_root(floats x) {
  auto halved = aie::downshift(x.cast_to<int32>(), 1);
  floats y = aie::sub(aie::broadcast<int32, float_lanes>(0x5F3759DF), halved).cast_to<float>();
  floats minus_half = product(x, all(-.5f));
#pragma clang loop unroll(disable)
  for (int step = 0; step < 3; step++) y = fused(y, fused(product(minus_half, y), y, all(.5f)), y);
  return y;
}
inline __attribute__((noinline)) v16float shared_inverse_root(v16float x) {
  return inverse_root(x);
}
// Of a positive number.
inline __aie_inline floats inverse(floats x) {
  floats root = shared_inverse_root(x);
  return shared_product(root, root);
}

// log(1 + e^x), by the series for the logarithm of (1 + z) / (1 - z).
inline __aie_inline floats softplus(floats x) {
  static constexpr float series[] = {2 / 15.f, 2 / 13.f, 2 / 11.f, 2 / 9.f,
                                     2 / 7.f,  2 / 5.f,  2 / 3.f,  2};
  floats small = power_of_e(aie::min(x, negated(x)));
  floats z = shared_product(small, inverse(aie::add(small, all(2))));
  floats logarithm = shared_product(z, polynomial(shared_product(z, z), series));
  return aie::add(logarithm, aie::max(x, all(0)));
}

} // namespace library
