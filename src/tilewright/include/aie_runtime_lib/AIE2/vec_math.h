// Vector functions under the names that mlir-aie's runtime library gives them.
#ifndef VEC_MATH_H
#define VEC_MATH_H

#include <aie_api/aie.hpp>

#define VEC_MATH_FUNCTION(name, result)                                                            \
  template <class V> inline __aie_inline auto name(const V &operand) {                             \
    auto x = aie::detail::lift(operand).values();                                                  \
    return aie::detail::function_result<bfloat16>(result).to_native();                             \
  }

VEC_MATH_FUNCTION(getSqrtBf16, __builtin_elementwise_sqrt(x))
VEC_MATH_FUNCTION(getRsqrtBf16, 1.f / __builtin_elementwise_sqrt(x))
VEC_MATH_FUNCTION(getCeilBf16, __builtin_elementwise_ceil(x))
VEC_MATH_FUNCTION(getFloorBf16, __builtin_elementwise_floor(x))
VEC_MATH_FUNCTION(getSigmoidBf16, 1.f / (1.f + aie::detail::exp2_lanes(x * float(-M_LOG2E))))
VEC_MATH_FUNCTION(getErfBf16, aie::detail::each_lane(x, [](float one) { return erff(one); }))

template <class V> inline __aie_inline auto getAbs(const V &operand) {
  return aie::abs(aie::detail::lift(operand)).to_native();
}

#endif
