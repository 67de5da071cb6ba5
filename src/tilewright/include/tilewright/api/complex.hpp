// What the AIE API offers on complex numbers beyond moving, adding and multiplying them.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

template <ComplexVector V> auto parts_of(const V &v) {
  return v.template cast_to<remove_complex_t<typename V::value_type>>();
}

} // namespace detail

template <ComplexElem T> auto real(T z) { return z.real; }
template <ComplexElem T> auto imag(T z) { return z.imag; }
template <ComplexElem T> T conj(T z) { return T(z.real, -z.imag); }
template <ComplexElem T> auto abs_square(T z) { return z.real * z.real + z.imag * z.imag; }
template <ComplexElem T> T inv(T z) { return T(z.real / abs_square(z), -z.imag / abs_square(z)); }

template <ComplexVector V> auto real(const V &v) { return filter_even(detail::parts_of(v)); }
template <ComplexVector V> auto imag(const V &v) { return filter_odd(detail::parts_of(v)); }
template <ComplexVector V> V conj(const V &v) {
  auto kept = detail::parts_of(v).lanes(), negated = aie::neg(detail::parts_of(v)).lanes();
  return detail::from_alu(TW_SHUFFLE(2 * V::size(), kept, negated, I + I % 2 * 2 * V::size()));
}

template <class Result = void, ComplexVector V> auto abs_square(const V &v, int shift = 0) {
  using Default = std::conditional_t<V::is_floating_point(),
                                     detail::remove_complex_t<typename V::value_type>, int32>;
  using Tag = std::conditional_t<V::is_floating_point(), accfloat, acc64>;
  constexpr unsigned N = std::max(V::size(), 8u);
  auto whole = v.template grow<N>();
  return mac_square(mul_square<Tag>(real(whole)), imag(whole))
      .template to_vector<std::conditional_t<std::is_void_v<Result>, Default, Result>>(shift)
      .template extract<V::size()>(0);
}

template <ComplexVector V, class Divisor>
  requires(ComplexVector<Divisor> || ComplexElem<Divisor>)
auto div(const V &a, const Divisor &b) {
  V divisors = detail::spread<V>(b);
  return aie::mul(V(aie::mul(a, op_conj(divisors))), aie::inv(abs_square(divisors)));
}

template <class Result = cfloat, ComplexVector V> auto to_float(const V &v, int shift = 0) {
  return to_float<detail::remove_complex_t<Result>>(detail::parts_of(v), shift)
      .template cast_to<Result>();
}
template <class Result = cfloat, ComplexElem T> cfloat to_float(T z, int shift = 0) {
  return {to_float(z.real, shift), to_float(z.imag, shift)};
}
template <ComplexElem Result = cint32, unsigned N>
vector<Result, N> to_fixed(const vector<cfloat, N> &v, int shift = 0) {
  return to_fixed<detail::remove_complex_t<Result>>(detail::parts_of(v), shift)
      .template cast_to<Result>();
}
template <ComplexElem Result = cint32>
Result to_fixed(const SameAs<cfloat> auto &z, int shift = 0) {
  using Part = detail::remove_complex_t<Result>;
  return {to_fixed<Part>(z.real, shift), to_fixed<Part>(z.imag, shift)};
}

} // namespace aie

TW_END_INLINE
