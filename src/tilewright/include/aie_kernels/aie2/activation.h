// Activation functions compute in float, and round once, to nearest.
#pragma once
#include "../transform.h"

namespace library {

constexpr unsigned activation_lanes = 16;
using floats = aie::vector<float, activation_lanes>;

inline __aie_inline floats widen(aie::vector<bfloat16, activation_lanes> v) {
  return aie::accum<accfloat, activation_lanes>(v).to_vector<float>();
}
inline __aie_inline floats times(floats a, auto b) {
  return aie::mul(a, b).template to_vector<float>();
}
inline __aie_inline floats exponential(floats x) {
  return aie::exp2<float>(times(x, float(M_LOG2E)));
}
inline __aie_inline floats sigmoid(floats x) {
  return aie::inv(aie::add(exponential(aie::neg(x)), 1.f));
}

template <class Function, class... In>
void activate(int count, bfloat16 *out, Function function, const In *...in) {
  rounding nearest(aie::rounding_mode::conv_even);
  auto apply = [=](auto... v) {
    return aie::accum<accfloat, activation_lanes>(function(widen(v)...));
  };
  transform<activation_lanes>(count, out, apply, in...);
}

} // namespace library
