// Elementary functions. npu2's core has units for them. On npu1's, reciprocals and reciprocal
// square roots of vectors start from an estimate made of the argument's bits, and refine it.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

template <class V> V times(const V &a, const V &b) { return aie::mul(a, b); }
template <class V> accum<accfloat, V::size()> sums_of(float value) {
  return accum<accfloat, V::size()>(broadcast<float, V::size()>(value));
}

// The constants are those that Moroz, Samotyy and Horyachyy published.
template <class T, unsigned N> vector<T, N> refined_inverse(const vector<T, N> &x) {
  using V = vector<T, N>;
  using Bits = signed_t<T>;
  V y = aie::sub(Bits(0x7EB53567 >> (32 - type_bits_v<T>)), x.template cast_to<Bits>())
            .template cast_to<T>();
  V factor = aie::add(negmul(x, y), sums_of<V>(1.436142f));
  V negated = negmul(times(factor, y), T(1.9395974f));
  return negmul(negated, V(mac(sums_of<V>(2), negated, x)));
}

// And these are Kadlec's.
template <class T, unsigned N> vector<T, N> refined_inverse_sqrt(const vector<T, N> &x) {
  using V = vector<T, N>;
  constexpr float scale = 0.703952253f, offset = 2.38924456f;
  vector<int32, N> halved = downshift(vector<int32, N>(float_bits(x)), 1);
  V y = accum<accfloat, N>(aie::sub(int32(0x5F1FFFF9), halved).lanes());
  return times(y, V(msc(sums_of<V>(scale * offset), V(aie::mul(x, T(scale))), times(y, y))));
}

template <class T, unsigned N> vector<T, N> each_element(const vector<T, N> &v, auto function) {
  vector<float, N> tw_all = float_bits(v);
#pragma clang loop unroll(disable)
  for (unsigned i = 0; i < N; i++) tw_all[i] = function(tw_all[i]);
  return accum<accfloat, N>(tw_all);
}

template <class T>
concept RealFloat = one_of<T, float, bfloat16>;

} // namespace detail

#if __AIE_ARCH__ == 20
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float inv(float x) { return 1 / x; }
inline float invsqrt(float x) { return 1 / aie::sqrt(x); }
template <detail::RealFloat T, unsigned N> vector<T, N> inv(const vector<T, N> &v) {
  return detail::refined_inverse(v);
}
template <detail::RealFloat T, unsigned N> vector<T, N> invsqrt(const vector<T, N> &v) {
  return detail::refined_inverse_sqrt(v);
}
#else
inline float sqrt(float x) { return _sqrtf(x); }
inline float inv(float x) { return ::inv(x); }
inline float invsqrt(float x) { return ::invsqrt(x); }
template <detail::RealFloat T, unsigned N> vector<T, N> inv(const vector<T, N> &v) {
  return detail::each_element(v, [](float x) { return aie::inv(x); });
}
template <detail::RealFloat T, unsigned N> vector<T, N> invsqrt(const vector<T, N> &v) {
  return detail::each_element(v, [](float x) { return aie::invsqrt(x); });
}
#endif

template <detail::RealFloat T, unsigned N> vector<T, N> sqrt(const vector<T, N> &v) {
  return detail::each_element(v, [](float x) { return float(T(aie::sqrt(x))); });
}
template <SameAs<bfloat16> T> T sqrt(T x) { return T(aie::sqrt(float(x))); }
template <SameAs<bfloat16> T> T inv(T x) { return aie::inv(broadcast<T, 16>(x)).get(0); }
template <SameAs<bfloat16> T> T invsqrt(T x) { return aie::invsqrt(broadcast<T, 16>(x)).get(0); }

#define TW_NON_LINEAR(name)                                                                        \
  template <class Result = bfloat16, class T, unsigned N>                                          \
  constexpr vector<Result, N> name(const vector<T, N> &v) {                                        \
    constexpr bool fits = SameAs<T, float> && SameAs<Result, bfloat16>;                            \
    TW_REQUIRE(__AIE_ARCH__ > 20 || !N,                                                            \
               "npu1's core has no " #name "(); lut_based_ops.h looks up "                         \
               "getTanhBf16() and getExpBf16() in tables");                                        \
    TW_REQUIRE(fits || __AIE_ARCH__ == 20,                                                         \
               #name "() makes a vector of bfloat16 from one of floats");                          \
    if constexpr (fits && __AIE_ARCH__ > 20)                                                       \
      return detail::non_linear<N>::name(v.lanes());                                               \
    else                                                                                           \
      return {};                                                                                   \
  }
namespace detail {
template <unsigned N> struct non_linear {
#if __AIE_ARCH__ > 20
  static auto exp2(lanes<float, N> x) { return exp2_of(x); }
  static auto tanh(lanes<float, N> x) { return tanh_of(x); }
#endif
};
} // namespace detail
TW_NON_LINEAR(exp2)
TW_NON_LINEAR(tanh)

template <Vector V, class Divisor>
  requires(RealVector<Divisor> || detail::RealFloat<Divisor>)
auto div(const V &a, const Divisor &b) {
  return aie::mul(a, aie::inv(b));
}
inline float div(float a, float b) { return a / b; }

} // namespace aie

TW_END_INLINE
