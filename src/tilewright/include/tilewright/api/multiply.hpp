// The AIE API's element-wise products, and what its products of other shapes share with them.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// <aie_api/aie.hpp> specialises this if the kernel asks for fewer steps in a product of floats.
template <class T> constexpr accuracy float_accuracy = accuracy::safe;

template <class A, class B> constexpr void check_factors() {
  TW_REQUIRE((multipliable<element_t<A>, element_t<B>>),
             "the factors must be integers of equal or neighbouring widths, or both bfloat16, or "
             "both float; a plain number is an int or a double, so cast it");
}

// The lanes of a factor. A scalar stands for N of itself.
template <unsigned N, class T> auto factor_lanes(const T &value) {
  if constexpr (Vector<T>)
    return value.lanes();
  else
    return resized<N * type_bits_v<T> / 8 / sizeof(lane_for<T>)>(
        broadcast<T, std::max(N, 128 / type_bits_v<T>)>(value).lanes());
}

template <unsigned Part, class L> auto every_other(L x) {
  return from_alu(TW_SHUFFLE(lane_count<L> / 2, x, x, 2 * I + Part));
}

// Adds the product of two factors of any kind to no or one accumulator. `x` and `y` are their
// lanes.
template <shape S, class Result, class A, class X, class B, class Y, class... Addend>
constexpr Result multiplied(const modified<A> &a, X x, const modified<B> &b, Y y, bool negates,
                            const modified<Addend> &...addend) {
  using Lane = typename Result::lane;
  constexpr bool complex_x = is_complex_v<element_t<A>>, complex_y = is_complex_v<element_t<B>>;
  constexpr accuracy count = float_accuracy<element_t<A>>;
  TW_REQUIRE(Result::is_complex() == (complex_x || complex_y),
             "a product needs a complex accumulator just if a factor is complex");
  TW_REQUIRE(Result::is_floating_point() == is_floating_point_v<element_t<A>>,
             "a product of floats goes to accfloat, and one of integers to the other tags");
  negates ^= a.negated ^ b.negated ^ (addend.subtracts || ...);
  unsigned config = configuration(a.is_signed, b.is_signed, (addend.zeroed || ...), false, negates,
                                  (addend.negated || ...));
  if constexpr (!complex_x && !complex_y) {
    return multiply<S, Lane, count>(x, y, config, addend.value.lanes()...);
  } else {
    auto term = [&]<unsigned XPart, unsigned YPart>(unsigned word, auto... sums) {
      word ^= ((XPart && a.conjugated) ^ (YPart && b.conjugated) ^ (XPart && YPart)) *
              LANES_NEGATE_PRODUCT;
      auto part = []<bool IsComplex, unsigned Part>(auto whole) {
        if constexpr (IsComplex)
          return every_other<Part>(whole);
        else
          return whole;
      };
      return multiply<S, Lane, count>(part.template operator()<complex_x, XPart>(x),
                                      part.template operator()<complex_y, YPart>(y), word, sums...);
    };
    auto real = term.template operator()<0, 0>(config, every_other<0>(addend.value.lanes())...);
    auto imag = term.template operator()<complex_x, !complex_x>(
        config, every_other<1>(addend.value.lanes())...);
    if constexpr (complex_x && complex_y) {
      real = term.template operator()<1, 1>(continued(config), real);
      imag = term.template operator()<0, 1>(continued(config), imag);
    }
    return TW_SHUFFLE(2 * S.sums(), real, imag, I / 2 + I % 2 * S.sums());
  }
}

template <class T>
concept Factor = VectorOrOp<T> || ElemOrOp<T> || Number<T>;
template <class A, class B>
concept Factors = Factor<A> && Factor<B> && (VectorOrOp<A> || VectorOrOp<B>);

template <class A, class B> constexpr unsigned length_of() {
  if constexpr (VectorOrOp<A> && VectorOrOp<B>)
    TW_REQUIRE(A::size() == B::size(), "the operands have different numbers of elements");
  return std::conditional_t<VectorOrOp<A>, A, B>::size();
}

template <class Tag, class A, class B, class... Addend>
auto elementwise_product(const A &a, const B &b, bool negates, const Addend &...addend) {
  constexpr unsigned N = length_of<A, B>();
  TW_REQUIRE(((Addend::size() == N) && ...),
             "the accumulator and the factors have different lengths");
  check_factors<A, B>();
  using Result = accum<accum_tag_or_default_t<Tag, element_t<A>, element_t<B>>, N>;
  constexpr unsigned factor_bits = type_bits_v<element_t<A>> + type_bits_v<element_t<B>>;
  TW_REQUIRE(Result::is_floating_point() ||
                 (Result::accum_bits() == 32 ? factor_bits <= (__AIE_ARCH__ == 20 ? 48 : 32)
                                             : factor_bits > 16),
             "a product of bytes goes to acc32, and one of words to acc64");
  if constexpr (!multipliable<element_t<A>, element_t<B>>) {
    return Result();
  } else {
    auto x = operand(a);
    auto y = operand(b);
    return multiplied<shape{kind::elementwise, 1, 1, 1, N}, Result>(
        x, factor_lanes<N>(x.value), y, factor_lanes<N>(y.value), negates, operand(addend)...);
  }
}

template <class T>
concept Floating = is_floating_point_v<T>;

} // namespace detail

template <AccumElemBaseType Tag = accauto, class A, class B>
  requires detail::Factors<A, B>
auto mul(const A &a, const B &b) {
  return detail::elementwise_product<Tag>(a, b, false);
}
template <AccumElemBaseType Tag = accauto, class A, class B>
  requires detail::Factors<A, B>
auto negmul(const A &a, const B &b) {
  return detail::elementwise_product<Tag>(a, b, true);
}
template <AccumOrOp Sum, class A, class B>
  requires detail::Factors<A, B>
auto mac(const Sum &sum, const A &a, const B &b) {
  return detail::elementwise_product<detail::element_t<Sum>>(a, b, false, sum);
}
template <AccumOrOp Sum, class A, class B>
  requires detail::Factors<A, B>
auto msc(const Sum &sum, const A &a, const B &b) {
  return detail::elementwise_product<detail::element_t<Sum>>(a, b, true, sum);
}

template <class Tag = accauto, Vector V> auto mul_square(const V &v) { return mul<Tag>(v, v); }
template <AccumOrOp Sum, Vector V> auto mac_square(const Sum &sum, const V &v) {
  return mac(sum, v, v);
}
template <AccumOrOp Sum, Vector V> auto msc_square(const Sum &sum, const V &v) {
  return msc(sum, v, v);
}

template <detail::Floating A, detail::Floating B> auto mul(A a, B b) { return a * b; }
template <detail::Floating Sum, detail::Floating A, detail::Floating B> Sum mac(Sum sum, A a, B b) {
  return sum + a * b;
}
template <detail::Floating Sum, detail::Floating A, detail::Floating B> Sum msc(Sum sum, A a, B b) {
  return sum - a * b;
}

// The sum of `data[i]` times the coefficient at `start + i`.
template <unsigned Lanes, AccumOrOp Sum, Vector Coeffs, Vector First, Vector... Data>
auto accumulate(const Sum &start_sum, const Coeffs &coeffs, unsigned start, const First &first,
                const Data &...data) {
  auto sum = mac(start_sum, coeffs[start], first.template extract<Lanes>(0));
  ((sum = mac(sum, coeffs[++start], data.template extract<Lanes>(0))), ...);
  return sum;
}
template <unsigned Lanes, AccumElemBaseType Tag = accauto, Vector Coeffs, Vector First,
          Vector... Data>
auto accumulate(const Coeffs &coeffs, unsigned start, const First &first, const Data &...data) {
  auto sum = mul<Tag>(coeffs[start], first.template extract<Lanes>(0));
  if constexpr (sizeof...(Data) == 0)
    return sum;
  else
    return accumulate<Lanes>(sum, coeffs, start + 1, data...);
}
template <unsigned Lanes, unsigned Start = 0, AccumElemBaseType Tag = accauto, Vector Coeffs,
          Vector... Data>
auto accumulate(const Coeffs &coeffs, const Data &...data) {
  return accumulate<Lanes, Tag>(coeffs, Start, data...);
}
template <unsigned Lanes, AccumOrOp Sum, Vector Coeffs, Vector V, size_t N>
auto accumulate(const Sum &sum, const Coeffs &coeffs, unsigned start,
                const std::array<V, N> &data) {
  return std::apply([&](auto &...each) { return accumulate<Lanes>(sum, coeffs, start, each...); },
                    data);
}
template <unsigned Lanes, AccumElemBaseType Tag = accauto, Vector Coeffs, Vector V, size_t N>
auto accumulate(const Coeffs &coeffs, unsigned start, const std::array<V, N> &data) {
  return std::apply([&](auto &...each) { return accumulate<Lanes, Tag>(coeffs, start, each...); },
                    data);
}

template <class Tag, VectorOrOp V> accum<Tag, V::size()> from_vector(const V &v, int shift = 0) {
  accum<Tag, V::size()> result;
  auto given = detail::operand(v);
  return result.from_vector_sign(given.value, given.is_signed, shift), result;
}
template <class T, class Source> auto to_vector(const Source &source, int shift = 0) {
  if constexpr (is_op_v<Source>) {
    auto given = detail::operand(source);
    return given.value.template to_vector_sign<T>(given.is_signed, shift);
  } else {
    return source.template to_vector<T>(shift);
  }
}

} // namespace aie

TW_END_INLINE
