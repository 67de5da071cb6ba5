// The sliding multiplications, which filters and convolutions are made of.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// Output O of a channel is the sum over P of coefficient `coeff_start + P` times datum
// `data_start + O + P * Apart` of that channel. Both indices wrap around their vectors.
template <unsigned Outputs, unsigned Channels, unsigned Points, int Apart, class Result>
struct sliding_product {
  template <class Coeffs, class Data, class... Addend>
  static constexpr Result run(const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                              unsigned data_start, bool negates, const Addend &...addend) {
    check_factors<Coeffs, Data>();
    TW_REQUIRE(Coeffs::bits() <= 512 && Data::bits() <= 1024,
               "a sliding product takes up to 512 bits of coefficients and 1024 bits of data");
    auto c = operand(coeffs);
    auto d = operand(data);
    constexpr unsigned C = Channels;
    auto y = repeating<std::bit_ceil(Points * C)>(shuffle_down_rotate(c.value, coeff_start * C));
    auto x = shuffle_down_rotate(d.value, data_start * C);
    if constexpr (Apart == 1) {
      auto all = repeating<std::bit_ceil((Outputs + Points - 1) * C)>(x);
      return multiplied<shape{kind::convolution, Outputs, Points, 1, C}, Result>(
          d, all, c, y, negates, operand(addend)...);
    } else {
      auto given = elements(x);
      constexpr unsigned count = Outputs * std::bit_ceil(Points);
      auto rows = rearranged<element_t<Data>>(
          TW_SHUFFLE(count, given, given, (I / Points + I % Points * Apart) % Data::size()));
      return multiplied<shape{kind::matrix, Outputs, Points, 1, 1}, Result>(
          d, rows.lanes(), c, y, negates, operand(addend)...);
    }
  }

  template <unsigned Count, class V> static auto repeating(const V &v) {
    return v.template grow_replicate<std::max(Count, V::size())>().lanes();
  }
};

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int StepX, int StepY,
          class CoeffType, class DataType, class Tag>
struct sliding_ops {
  using coeff_type = CoeffType;
  using data_type = DataType;
  using accum_type = accum<accum_tag_or_default_t<Tag, CoeffType, DataType>, Outputs * Channels>;
  static constexpr unsigned lanes = Outputs * Channels, points = Points;

  TW_REQUIRE(CoeffStep == 1 && StepY == 1 &&
                 (StepX == 1 ||
                  (StepX == 16 && __AIE_ARCH__ == 20 && accum_type::accum_bits() == 64)),
             TW_CORE
             " slides by steps of 1 only; pick out the elements first, as filter_even() does");
  TW_REQUIRE(accum_type::accum_bits() == 32 || accum_type::is_complex() ||
                 Points % (StepX == 1 ? 4 : 2) == 0 ||
                 (__AIE_ARCH__ == 21 && sizeof(CoeffType) + sizeof(DataType) > 4),
             "a sliding product of 64 bits takes its points in fours; add coefficients of zero");
  using product = sliding_product<Outputs, Channels, Points, StepX, accum_type>;

  static constexpr accum_type mul(const auto &coeffs, unsigned coeff_start, const auto &data,
                                  unsigned data_start) {
    return product::run(coeffs, coeff_start, data, data_start, false);
  }
  static constexpr accum_type negmul(const auto &coeffs, unsigned coeff_start, const auto &data,
                                     unsigned data_start) {
    return product::run(coeffs, coeff_start, data, data_start, true);
  }
  static constexpr accum_type mac(const auto &sum, const auto &coeffs, unsigned coeff_start,
                                  const auto &data, unsigned data_start) {
    return product::run(coeffs, coeff_start, data, data_start, false, sum);
  }
};

} // namespace detail

// `sizes` are the first template parameters, and `given` the outputs and channels that they mean.
#define TW_SLIDING(suffix, sizes, given)                                                           \
  TW_SLIDING_OPS(suffix##_ops, sizes, given, (int X, int Y), X, Y)                                 \
  TW_SLIDING_OPS(suffix##_x_ops, sizes, given, (int X), X, 1)                                      \
  TW_SLIDING_OPS(suffix##_y_ops, sizes, given, (int Y), 1, Y)                                      \
  TW_SLIDING_OPS(suffix##_xy_ops, sizes, given, (int X), X, X)                                     \
  template <TW_UNWRAP sizes, unsigned Points, int Step = 1, int X = 1, int Y = X,                  \
            AccumElemBaseType Tag = accauto, VectorOrOp Coeffs, VectorOrOp Data>                   \
  auto sliding_mul##suffix(const Coeffs &coeffs, unsigned coeff_start, const Data &data,           \
                           unsigned data_start) {                                                  \
    return detail::sliding_ops<TW_UNWRAP given, Points, Step, X, Y, detail::element_t<Coeffs>,     \
                               detail::element_t<Data>, Tag>::mul(coeffs, coeff_start, data,       \
                                                                  data_start);                     \
  }                                                                                                \
  template <TW_UNWRAP sizes, unsigned Points, int Step = 1, int X = 1, int Y = X, AccumOrOp Sum,   \
            VectorOrOp Coeffs, VectorOrOp Data>                                                    \
  auto sliding_mac##suffix(const Sum &sum, const Coeffs &coeffs, unsigned coeff_start,             \
                           const Data &data, unsigned data_start) {                                \
    return detail::sliding_ops<TW_UNWRAP given, Points, Step, X, Y, detail::element_t<Coeffs>,     \
                               detail::element_t<Data>, detail::element_t<Sum>>::mac(sum, coeffs,  \
                                                                                     coeff_start,  \
                                                                                     data,         \
                                                                                     data_start);  \
  }
#define TW_SLIDING_OPS(suffix, sizes, given, steps, x, y)                                          \
  template <TW_UNWRAP sizes, unsigned Points, int Step, TW_UNWRAP steps, class Coeff, class Data,  \
            class Tag = accauto>                                                                   \
  using sliding_mul##suffix =                                                                      \
      detail::sliding_ops<TW_UNWRAP given, Points, Step, x, y, Coeff, Data, Tag>;
TW_SLIDING(, (unsigned Lanes), (Lanes, 1))
TW_SLIDING(_ch, (unsigned Outputs, unsigned Channels), (Outputs, Channels))

template <unsigned Lanes, unsigned Points, int Start = 0, int Step = 1, int X = 1,
          AccumElemBaseType Tag = accauto>
auto sliding_mul(const VectorOrOp auto &coeffs, const VectorOrOp auto &data, unsigned data_start) {
  return sliding_mul<Lanes, Points, Step, X, X, Tag>(coeffs, Start, data, data_start);
}
template <unsigned Lanes, unsigned Points, int Start = 0, int Step = 1, int X = 1>
auto sliding_mac(const AccumOrOp auto &sum, const VectorOrOp auto &coeffs,
                 const VectorOrOp auto &data, unsigned data_start) {
  return sliding_mac<Lanes, Points, Step, X, X>(sum, coeffs, Start, data, data_start);
}

// A sliding product that keeps its sum, as an mmul does.
template <unsigned Lanes, unsigned Points, int Step, int X, int Y, class Coeff, class Data,
          class Tag = accauto>
class partial_sliding_mul {
  using ops = sliding_mul_ops<Lanes, Points, Step, X, Y, Coeff, Data, Tag>;

public:
  using accum_type = typename ops::accum_type;

  partial_sliding_mul() : sum(typename accum_type::stored_type()) {}
  explicit partial_sliding_mul(const accum_type &start) : sum(start) {}
  constexpr void mul(const auto &...operands) { sum = ops::mul(operands...); }
  constexpr void mac(const auto &...operands) { sum = ops::mac(sum, operands...); }
  accum_type to_accum() const { return sum; }
  template <class T> vector<T, Lanes> to_vector(int shift = 0) const {
    return sum.template to_vector<T>(shift);
  }

private:
  accum_type sum;
};

} // namespace aie

TW_END_INLINE
