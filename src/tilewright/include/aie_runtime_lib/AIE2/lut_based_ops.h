// Exponential, reciprocal and tanh under the names that mlir-aie's runtime library gives them.
// They are computed rather than looked up, so they need no tables.
#ifndef __LUT_BASED_OPS_H__
#define __LUT_BASED_OPS_H__

#include <aie_api/aie.hpp>

extern int16 exp_ilut_ab[512], exp_ilut_cd[512], exp_flut_ab[512], exp_flut_cd[512];
extern unsigned char m_inv_lut[128];
extern float tanh_lut_ab[], tanh_lut_cd[];

inline __aie_inline v16accfloat getExpBf16(v16bfloat16 x) {
  aie::accum<accfloat, 16> exponent = aie::mul(aie::vector<bfloat16, 16>(x), float(M_LOG2E));
  return aie::accum<accfloat, 16>(aie::exp2<float>(exponent.to_vector<float>()));
}

inline __aie_inline bfloat16 getInvBf16(float x) {
  return aie::detail::function_result<bfloat16>(aie::broadcast<float, 2>(1 / x).values()).get(0);
}

inline __aie_inline v16bfloat16 getTanhBf16(v16bfloat16 x) {
  return aie::tanh<bfloat16>(aie::vector<bfloat16, 16>(x));
}

#endif
