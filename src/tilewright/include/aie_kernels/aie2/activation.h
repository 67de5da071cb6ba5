// What the activation functions share. Each has the error of mlir-aie's kernel of its name, since
// that is the one that runs on a chip: every step is rounded to bfloat16 in the core's own mode,
// and tanh and the exponential come from tables on npu1, and from the core's units on npu2.
#pragma once
#include "../transform.h"

#if __AIE_ARCH__ == 20 || defined(TANH_BY_TABLE)
#include "../../aie_runtime_lib/AIE2/lut_based_ops.h"
#endif

namespace library {

constexpr unsigned activation_lanes = 16;
using halves = aie::vector<bfloat16, activation_lanes>;
using exact = aie::accum<accfloat, activation_lanes>;

inline __aie_inline halves times(halves a, auto b) { return aie::mul(a, b); }

#if __AIE_ARCH__ == 20 || defined(TANH_BY_TABLE)
inline __aie_inline halves tanh(exact x) { return getTanhBf16(x.to_vector<bfloat16>()); }
#else
inline __aie_inline halves tanh(exact x) { return aie::tanh<bfloat16>(x.to_vector<float>()); }
#endif

#if __AIE_ARCH__ == 20
inline __aie_inline halves exponential(halves x) { return exact(getExpBf16(x)); }
#else
inline __aie_inline exact in_octaves(halves x) { return aie::mul(x, bfloat16(M_LOG2E)); }
inline __aie_inline halves power_of_two(exact x) {
  return aie::exp2<bfloat16>(x.to_vector<float>());
}
inline __aie_inline halves exponential(halves x) { return power_of_two(in_octaves(x)); }
#endif

// (1 + tanh(u)) / 2
inline __aie_inline halves gate(exact u) {
#ifdef TANH_BY_TABLE // This one is rounded only once.
  halves twice = aie::add(tanh_line(u.to_vector<bfloat16>()), 1.f).to_vector<bfloat16>();
#else
  halves twice = aie::add(library::tanh(u), bfloat16(1));
#endif
  return times(twice, bfloat16(.5f));
}
inline __aie_inline halves gated(halves x, exact u) { return times(x, gate(u)); }
inline __aie_inline halves silu(halves x) { return gated(x, aie::mul(x, bfloat16(.5f))); }
inline __aie_inline halves gelu(halves x) {
  halves cubic = aie::add(x, times(times(x, times(x, x)), bfloat16(.044715f)));
  return gated(x, aie::mul(cubic, bfloat16(M_2_SQRTPI * M_SQRT1_2)));
}

template <class Function, class... In>
void activate(bfloat16 *out, Function function, const In *...in) {
  transform<activation_lanes>(1024, out, function, in...);
}

} // namespace library
