// What the AIE API offers on complex numbers beyond moving, adding and multiplying them.
#pragma once

TW_BEGIN_INLINE

namespace aie {

template <class T>
concept ComplexElem = detail::Complex<T>;
template <class T>
concept ComplexVector = Vector<T> && detail::Complex<typename T::value_type>;

namespace detail {

template <ComplexVector V> auto parts_of(const V &v) {
  return v.template cast_to<part_t<typename V::value_type>>();
}

} // namespace detail

template <ComplexElem T> auto real(T z) { return z.real; }
template <ComplexElem T> auto imag(T z) { return z.imag; }
template <ComplexElem T> T conj(T z) { return T(z.real, -z.imag); }
template <ComplexElem T> auto abs_square(T z) { return (z * conj(z)).real; }

template <ComplexVector V> auto real(const V &v) { return filter_even(detail::parts_of(v)); }
template <ComplexVector V> auto imag(const V &v) { return filter_odd(detail::parts_of(v)); }
template <ComplexVector V> V conj(const V &v) {
  detail::occupy_alu<V>();
  return detail::complex_lanes<detail::part_t<typename V::value_type>, V::size()>(
      detail::conjugated<V>{v});
}

template <class T>
  requires(ComplexVector<T> || ComplexElem<T>)
auto op_conj(const T &operand) {
  return detail::conjugated<T>{operand};
}

template <class Result = void, ComplexVector V> auto abs_square(const V &v, int shift = 0) {
  using Default = std::conditional_t<V::is_floating_point(), float, int32>;
  using Tag = std::conditional_t<V::is_floating_point(), accfloat, acc64>;
  return mac_square(mul_square<Tag>(real(v)), imag(v))
      .template to_vector<std::conditional_t<std::is_void_v<Result>, Default, Result>>(shift);
}

template <ComplexVector V> auto reduce_add(const V &v) {
  return typename V::value_type(reduce_add(real(v)), reduce_add(imag(v)));
}

template <ComplexVector V, class Divisor> auto div(const V &a, const Divisor &b) {
  V divisors = detail::as<V>(b);
  return mul(mul(a, op_conj(divisors)).template to_vector<cfloat>(), inv(abs_square(divisors)));
}

template <class Result = cfloat, ComplexVector V> auto to_float(const V &v, int shift = 0) {
  return to_float(detail::parts_of(v), shift).template cast_to<cfloat>();
}
template <class Result = cfloat, ComplexElem T> cfloat to_float(T z, int shift = 0) {
  return {to_float(z.real, shift), to_float(z.imag, shift)};
}
template <ComplexElem Result = cint32, unsigned N>
vector<Result, N> to_fixed(const vector<cfloat, N> &v, int shift = 0) {
  return to_fixed<detail::part_t<Result>>(detail::parts_of(v), shift).template cast_to<Result>();
}
template <ComplexElem Result = cint32> Result to_fixed(cfloat z, int shift = 0) {
  return to_fixed<Result>(vector<cfloat, 1>(z), shift).get(0);
}

template <unsigned M_, unsigned K_, unsigned N_, class TypeA, class TypeB, class Tag>
  requires(detail::Complex<TypeA> || detail::Complex<TypeB>)
class mmul<M_, K_, N_, TypeA, TypeB, Tag> {
public:
  static constexpr unsigned M = M_, K = K_, N = N_;
  static constexpr unsigned size_A = M * K, size_B = K * N, size_C = M * N;
  using accum_type = accum<detail::accum_tag_or_default_t<Tag, TypeA, TypeB>, size_C>;

  static constexpr unsigned size() { return size_C; }

  mmul() = default;
  template <class Other> mmul(const accum<Other, size_C> &start) : sum(start) {}
  template <class T> mmul(const vector<T, size_C> &start, int shift = 0) : sum(start, shift) {}

  accum_type to_accum() const { return sum; }
  operator accum_type() const { return sum; }
  template <class T> auto to_vector(int shift = 0) const {
    return sum.template to_vector<T>(shift);
  }

  template <class A, class B> void mul(const A &a, const B &b) {
    sum = accum_type();
    mac(a, b);
  }
  template <class A, class B> void mac(const A &a, const B &b) {
    static_assert(A::size() == size_A && B::size() == size_B,
                  "the factors do not have the shape of this mmul");
    detail::occupy<detail::unit::multiplier,
                   M * K * N / detail::products_per_cycle<TypeA, TypeB>()>();
    auto x = detail::complex_lanes<typename accum_type::lane, size_A>(a);
    auto y = detail::complex_lanes<typename accum_type::lane, size_B>(b);
    detail::repeat<K>([&]<int P>() {
      auto left = TW_SHUFFLE(2 * size_C, x, x, 2 * (I / 2 / N * K + P) + I % 2);
      auto right = TW_SHUFFLE(2 * size_C, y, y, 2 * (P * N + I / 2 % N) + I % 2);
      sum = detail::plus(sum.values(), detail::complex_times(left, right));
    });
  }

private:
  accum_type sum;
};

} // namespace aie

using v4cint16 = aie::vector<cint16, 4>;
using v8cint16 = aie::vector<cint16, 8>;
using v16cint16 = aie::vector<cint16, 16>;
using v32cint16 = aie::vector<cint16, 32>;
using v2cint32 = aie::vector<cint32, 2>;
using v4cint32 = aie::vector<cint32, 4>;
using v8cint32 = aie::vector<cint32, 8>;
using v16cint32 = aie::vector<cint32, 16>;

TW_END_INLINE
