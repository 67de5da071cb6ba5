// Peano's multiplication intrinsics. Each shape has mul_, negmul_, mac_ and msc_ forms.
#pragma once

TW_BEGIN_INLINE

#if __AIE_ARCH__ == 21
using v64bfp16ebs8 = aie::block_vector<bfp16ebs8, 64>;
using v128bfp16ebs8 = aie::block_vector<bfp16ebs8, 128>;
using v64bfp16ebs16 = aie::block_vector<bfp16ebs16, 64>;
using v128bfp16ebs16 = aie::block_vector<bfp16ebs16, 128>;

template <TW_REGISTER A> auto to_v64bfp16ebs8(const A &a) {
  return aie::detail::lift(a).template to_vector<bfp16ebs8>();
}
template <TW_REGISTER A> auto to_v64bfp16ebs16(const A &a) {
  return aie::detail::lift(a).template to_vector<bfp16ebs16>();
}
#endif

namespace aie::detail {

template <class... T>
constexpr bool are_bytes = ((sizeof(typename lifted<T>::value_type) == 1) && ...);

// The multiplier fills a whole accumulator register, so the number of lanes fixes their width.
// Products of bytes always sum in 32 bits.
template <unsigned Lanes, class A, class B>
using tag_for = std::conditional_t<
    std::is_same_v<lane_of<decltype(lifted<A>().values())>, float>, accfloat,
    std::conditional_t<Lanes * 64 <= accumulator_bits && !are_bytes<A, B>, acc64, acc32>>;

// An operand may be longer than the shape needs.
template <unsigned Count, class A> auto leading(const A &a) {
  if constexpr (lifted<A>::size() == Count)
    return lift(a);
  else
    return lift(a).template extract<Count>(0);
}

template <unsigned Lanes, unsigned Terms, class A, class B>
auto elementwise_product(const A &a, const B &b) {
  auto sum = aie::mul<tag_for<Lanes, A, B>>(leading<Lanes>(a), leading<Lanes>(b));
  if constexpr (Terms == 2)
    sum = plus(sum.values(), aie::mul<tag_for<Lanes, A, B>>(lift(a).template extract<Lanes>(1),
                                                            lift(b).template extract<Lanes>(1))
                                 .values());
  return sum;
}

template <unsigned M, unsigned K, unsigned N, bool Transposed, class A, class B>
auto matrix_product(const A &a, const B &b) {
  using Tag = tag_for<M * N, A, B>;
  mmul<M, K, N, typename lifted<A>::value_type, typename lifted<B>::value_type, Tag> product;
  if constexpr (Transposed)
    product.mul(leading<M * K>(a), op_transpose(leading<K * N>(b)));
  else
    product.mul(leading<M * K>(a), leading<K * N>(b));
  return accum<Tag, M * N>(product.to_accum());
}

template <unsigned Lanes, unsigned Points, class A, class B>
auto convolution(const A &data, const B &taps) {
  return sliding_mul<Lanes, Points, 1, 1, 1, tag_for<Lanes, A, B>>(lift(taps), 0, lift(data), 0);
}

// The `_conf` forms end with flags. Only sums of integers can be shifted.
template <class Sum>
native<Sum> accumulated(lifted<Sum> terms, const Sum &sum, int zero, int shift16, int negate_terms,
                        int negate_sum) {
  auto start = zero ? lifted<Sum>().values() : lift(sum).values();
  if constexpr (!lifted<Sum>::is_floating_point())
    start = shift16 ? decltype(start)(as_unsigned(start) << 16) : start;
  start = negate_sum ? minus(decltype(start)(), start) : start;
  return lifted<Sum>(negate_terms ? minus(start, terms.values()) : plus(start, terms.values()));
}

template <bool Negates, class Product> auto finished(const Product &terms, int negate = 0) {
  return (Negates != bool(negate) ? aie::neg(terms) : terms).to_native();
}
template <bool Negates, class Product, Register Sum>
auto finished(const Product &terms, const Sum &sum, int zero, int shift16, int negate_terms,
              int negate_sum) {
  return accumulated<Sum>(terms, sum, zero, shift16, Negates != bool(negate_terms), negate_sum);
}
template <bool Negates, class Product, Register Sum>
auto finished(const Product &terms, const Sum &sum, int zero = 0, int negate_terms = 0,
              int negate_sum = 0) {
  return finished<Negates>(terms, sum, zero, 0, negate_terms, negate_sum);
}

// Each factor may be followed by a flag that says whether it is signed.
template <bool Negates, class Multiply, class A, class B, class... Rest>
auto product_intrinsic(Multiply multiply, const A &a, const B &b, const Rest &...rest) {
  if constexpr (Elem<B>)
    return [&](const auto &second, int sign, const auto &...others) {
      return product_intrinsic<Negates>(multiply, vector(op_sign(lift(a), b).values()),
                                        vector(op_sign(lift(second), sign).values()), others...);
    }(rest...);
  else
    return finished<Negates>(multiply(a, b), rest...);
}

} // namespace aie::detail

#define TW_PRODUCT(name, negates, ...)                                                             \
  template <class... Operands> auto name(const Operands &...operands) {                            \
    auto multiply = [](const auto &a, const auto &b) { return aie::detail::__VA_ARGS__(a, b); };   \
    return aie::detail::product_intrinsic<negates>(multiply, operands...);                         \
  }
#define TW_FOUR_FORMS(shape, ...)                                                                  \
  TW_PRODUCT(mul_##shape, false, __VA_ARGS__)                                                      \
  TW_PRODUCT(negmul_##shape, true, __VA_ARGS__)                                                    \
  TW_PRODUCT(mac_##shape, false, __VA_ARGS__)                                                      \
  TW_PRODUCT(msc_##shape, true, __VA_ARGS__)
#define TW_PRODUCTS(shape, ...)                                                                    \
  TW_FOUR_FORMS(shape, __VA_ARGS__)                                                                \
  TW_FOUR_FORMS(shape##_conf, __VA_ARGS__)
// The core emulates float products at three levels of accuracy. All are exact here.
#define TW_FLOAT_PRODUCTS(lanes)                                                                   \
  TW_FOUR_FORMS(elem_##lanes##_accuracy_safe, elementwise_product<lanes, 1>)                       \
  TW_FOUR_FORMS(elem_##lanes##_accuracy_fast, elementwise_product<lanes, 1>)                       \
  TW_FOUR_FORMS(elem_##lanes##_accuracy_low, elementwise_product<lanes, 1>)
#define TW_MATRIX(m, k, n) TW_PRODUCTS(m##x##k##_##k##x##n, matrix_product<m, k, n, false>)
#define TW_TRANSPOSED(m, k, n) TW_PRODUCTS(m##x##k##_##k##x##n##T, matrix_product<m, k, n, true>)

TW_FLOAT_PRODUCTS(16)
TW_FLOAT_PRODUCTS(32)
TW_PRODUCTS(elem_16, elementwise_product<16, 1>)
TW_PRODUCTS(elem_32, elementwise_product<32, 1>)
TW_PRODUCTS(elem_32_2, elementwise_product<32, 2>)
TW_MATRIX(4, 4, 8)
TW_MATRIX(4, 2, 8)
TW_MATRIX(4, 8, 8)
TW_PRODUCTS(elem_16_2, elementwise_product<16, 2>)
TW_PRODUCTS(conv_16x4, convolution<16, 4>)
TW_PRODUCTS(conv_32x8, convolution<32, 8>)
TW_MATRIX(2, 4, 8)
TW_MATRIX(2, 8, 8)
TW_MATRIX(4, 2, 4)
TW_MATRIX(4, 4, 4)
TW_MATRIX(4, 8, 4)
TW_MATRIX(4, 16, 8)
#if __AIE_ARCH__ == 21
TW_FLOAT_PRODUCTS(64)
TW_PRODUCTS(elem_64, elementwise_product<64, 1>)
TW_PRODUCTS(elem_64_2, elementwise_product<64, 2>)
TW_PRODUCTS(conv_32x4, convolution<32, 4>)
TW_PRODUCTS(conv_64x8, convolution<64, 8>)
TW_MATRIX(4, 16, 16)
TW_MATRIX(8, 2, 8)
TW_MATRIX(8, 4, 8)
TW_MATRIX(8, 8, 8)
TW_TRANSPOSED(8, 8, 8)
#endif

TW_END_INLINE
