// Vector functions under the names that mlir-aie's runtime library gives them, with its errors.
// Each step is rounded to bfloat16 in the core's own mode.
#ifndef VEC_MATH_H
#define VEC_MATH_H

#include <aie_api/aie.hpp>

namespace library {

template <class V> __aie_inline V product(const V &a, const auto &b) {
  return aie::mul(a, b).template to_vector<bfloat16>();
}
template <class V> __aie_inline V within(const V &x, float limit) {
  return aie::max(aie::min(x, bfloat16(limit)), bfloat16(-limit));
}

// One step of Newton's method, from the well-known estimate.
template <class V> __aie_inline V inverse_root(const V &x) {
  auto halved = aie::downshift(x.template cast_to<int16>(), 1);
  V y = aie::sub(int16(0x5F37), halved).template cast_to<bfloat16>();
  V excess = product(product(product(x, bfloat16(.5f)), y), y);
  return product(aie::sub(bfloat16(1.5f), excess), y);
}

// Three terms of the Taylor series.
template <class V> __aie_inline V error_function(const V &x) {
  V square = product(x, x), cube = product(square, x), fifth = product(product(square, square), x);
  auto sum = aie::mac(aie::mul(x, bfloat16(M_2_SQRTPI)), cube, bfloat16(M_2_SQRTPI / -3));
  return within(aie::mac(sum, fifth, bfloat16(M_2_SQRTPI / 10)).template to_vector<bfloat16>(), 1);
}

// Two parabolas, which level out at -4 and 4.
template <class V> __aie_inline V sigmoid(const V &given) {
  V x = within(given, 4);
  aie::accum<accfloat, V::size()> half(aie::broadcast<bfloat16, V::size()>(.5f));
  auto line = aie::mac(half, x, bfloat16(.25f));
  return aie::msc(line, product(aie::abs(x), bfloat16(1 / 32.f)), x).template to_vector<bfloat16>();
}

// From 128 on, every bfloat16 is whole.
template <class V> __aie_inline V whole_below(const V &x) {
  V small = aie::to_float<bfloat16>(aie::to_fixed_floor<int16>(x));
  return aie::select(x, small, aie::lt(aie::abs(x), bfloat16(128)));
}

} // namespace library

#define VEC_MATH_OVERLOAD(name, T, N, ...)                                                         \
  inline __aie_inline v##N##T name(v##N##T given) {                                                \
    aie::vector<T, N> x = given;                                                                   \
    return __VA_ARGS__;                                                                            \
  }
#define VEC_MATH_FUNCTION(name, ...)                                                               \
  VEC_MATH_OVERLOAD(name, bfloat16, 16, __VA_ARGS__)                                               \
  VEC_MATH_OVERLOAD(name, bfloat16, 32, __VA_ARGS__)

VEC_MATH_FUNCTION(getRsqrtBf16, library::inverse_root(x))
VEC_MATH_FUNCTION(getSqrtBf16, library::product(x, library::inverse_root(x)))
VEC_MATH_FUNCTION(getErfBf16, library::error_function(x))
VEC_MATH_FUNCTION(getSigmoidBf16, library::sigmoid(x))
VEC_MATH_FUNCTION(getFloorBf16, library::whole_below(x))
VEC_MATH_FUNCTION(getCeilBf16,
                  aie::sub(bfloat16(0), library::whole_below(aie::sub(bfloat16(0), x))))
VEC_MATH_FUNCTION(getAbs, aie::abs(x))
VEC_MATH_OVERLOAD(getAbs, float, 16, aie::abs(x))
VEC_MATH_OVERLOAD(getAbs, int32, 16, aie::abs(x))
VEC_MATH_OVERLOAD(getAbs, int16, 32, aie::abs(x))
VEC_MATH_OVERLOAD(getAbs, int8, 64, aie::abs(x))

#endif
