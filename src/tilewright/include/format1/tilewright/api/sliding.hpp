// The sliding multiplications, which filters and convolutions are made of.
#pragma once

TW_BEGIN_INLINE

namespace aie {

// Lane L is the sum over P of coeff[coeff_start + P * CoeffStep] times
// data[data_start + L * DataStepY + P * DataStepX]. Both indices wrap around their vectors.
template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepX, int DataStepY,
          class CoeffType, class DataType, class Tag = accauto>
struct sliding_mul_ops {
  using coeff_type = CoeffType;
  using data_type = DataType;
  using accum_type = accum<detail::accum_tag_or_default_t<Tag, CoeffType, DataType>, Lanes>;
  static constexpr unsigned lanes = Lanes, points = Points;

  template <Accum Sum, class Coeffs, class Data>
  static Sum mac(const Sum &start, const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                 unsigned data_start) {
    using Lane = typename Sum::lane;
    constexpr int size = Data::size();
    detail::occupy<detail::unit::multiplier,
                   Lanes * Points / detail::products_per_cycle<CoeffType, DataType>()>();
    auto sum = start.values();
    if constexpr (Sum::is_complex()) {
      auto weights = detail::complex_lanes<Lane, Coeffs::size()>(coeffs);
      auto all = detail::complex_lanes<Lane, size>(data);
      auto rotated = detail::window(all, all, data_start % size * 2);
      detail::repeat<Points>([&]<int P>() {
        auto taps = TW_SHUFFLE(2 * Lanes, rotated, rotated,
                               ((I / 2 * DataStepY + P * DataStepX) & (size - 1)) * 2 + I % 2);
        unsigned at = (coeff_start + P * CoeffStep) % Coeffs::size() * 2;
        detail::lanes<Lane, 2> weight = {weights[at], weights[at + 1]};
        auto repeated = TW_SHUFFLE(2 * Lanes, weight, weight, I % 2);
        sum = detail::plus(sum, detail::complex_times(taps, repeated));
      });
    } else {
      auto weights = coeffs.values();
      auto rotated = detail::window(data.values(), data.values(), data_start % size);
      detail::repeat<Points>([&]<int P>() {
        auto taps =
            TW_SHUFFLE(Lanes, rotated, rotated, (I * DataStepY + P * DataStepX) & (size - 1));
        Lane weight = weights[(coeff_start + P * CoeffStep) % Coeffs::size()];
        sum = detail::plus(
            sum, detail::times(detail::convert<Lane>(taps), detail::splat<Lanes>(weight)));
      });
    }
    return sum;
  }

  template <class Coeffs, class Data>
  static accum_type mul(const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                        unsigned data_start) {
    return mac(accum_type(), coeffs, coeff_start, data, data_start);
  }
  static accum_type negmul(const auto &...operands) { return neg(mul(operands...)); }
};

template <unsigned Lanes, unsigned Points, int CoeffStep, int Step, class Coeff, class Data,
          class Tag = accauto>
using sliding_mul_x_ops = sliding_mul_ops<Lanes, Points, CoeffStep, Step, 1, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int Step, class Coeff, class Data,
          class Tag = accauto>
using sliding_mul_y_ops = sliding_mul_ops<Lanes, Points, CoeffStep, 1, Step, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int Step, class Coeff, class Data,
          class Tag = accauto>
using sliding_mul_xy_ops = sliding_mul_ops<Lanes, Points, CoeffStep, Step, Step, Coeff, Data, Tag>;

template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int DataStepX = 1,
          int DataStepY = DataStepX, class Tag = accauto, class Coeffs, class Data>
auto sliding_mul(const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                 unsigned data_start) {
  return sliding_mul_ops<Lanes, Points, CoeffStep, DataStepX, DataStepY,
                         typename Coeffs::value_type, typename Data::value_type,
                         Tag>::mul(coeffs, coeff_start, data, data_start);
}

template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int DataStepX = 1,
          int DataStepY = DataStepX, Accum Sum, class Coeffs, class Data>
Sum sliding_mac(const Sum &sum, const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                unsigned data_start) {
  return sliding_mul_ops<Lanes, Points, CoeffStep, DataStepX, DataStepY,
                         typename Coeffs::value_type, typename Data::value_type>::mac(sum, coeffs,
                                                                                      coeff_start,
                                                                                      data,
                                                                                      data_start);
}

// A sliding product in each of several interleaved channels. Starts count pixels, not elements.
template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep = 1,
          int DataStepX = 1, int DataStepY = DataStepX, Accum Sum, Vector Coeffs, Vector Data>
Sum sliding_mac_ch(Sum sum, const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                   unsigned data_start) {
  constexpr int C = Channels;
  auto weights = shuffle_down_rotate(coeffs, coeff_start * C).values();
  auto pixels = shuffle_down_rotate(data, data_start * C).values();
  detail::repeat<Points>([&]<int P>() {
    vector left = TW_SHUFFLE(Outputs * C, weights, weights,
                             (P * CoeffStep * C + I % C) & (Coeffs::size() - 1));
    vector right =
        TW_SHUFFLE(Outputs * C, pixels, pixels,
                   ((I / C + P) * DataStepX * C + I % C * DataStepY) & (Data::size() - 1));
    sum = mac(sum, left, right);
  });
  return sum;
}

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep = 1,
          int DataStepX = 1, int DataStepY = DataStepX, class Tag = accauto, Vector Coeffs,
          Vector Data>
auto sliding_mul_ch(const Coeffs &coeffs, unsigned coeff_start, const Data &data,
                    unsigned data_start) {
  using Default = std::conditional_t<Data::type_bits() == 8, acc32, acc64>;
  accum<std::conditional_t<std::is_same_v<Tag, accauto>, Default, Tag>, Outputs * Channels> zero;
  return sliding_mac_ch<Outputs, Channels, Points, CoeffStep, DataStepX, DataStepY>(
      zero, coeffs, coeff_start, data, data_start);
}

template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int DataStepX,
          int DataStepY, class CoeffType, class DataType, class Tag = accauto>
struct sliding_mul_ch_ops {
  static auto mul(const auto &...operands) {
    return sliding_mul_ch<Outputs, Channels, Points, CoeffStep, DataStepX, DataStepY, Tag>(
        operands...);
  }
  static auto mac(const auto &...operands) {
    return sliding_mac_ch<Outputs, Channels, Points, CoeffStep, DataStepX, DataStepY>(operands...);
  }
};

} // namespace aie

TW_END_INLINE
