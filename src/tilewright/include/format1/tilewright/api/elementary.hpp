// Elementary functions, conversions between fixed and floating point, and lookup tables.
//
// The core approximates the functions with tables of its own. These are close to the true values
// instead, so they can differ from the device by its own error.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

template <class L> L exp2_lanes(L x) {
  constexpr unsigned N = lane_count<L>;
  L limited = clamp_lanes(x, -127.f, 128.f), whole = __builtin_elementwise_floor(limited + .5f);
  // The Taylor series of e^t, for |t| <= ln(2) / 2.
  L t = (limited - whole) * .69314718f, sum = splat<N>(1 / 720.f);
  for (float coefficient : {1 / 120.f, 1 / 24.f, 1 / 6.f, .5f, 1.f, 1.f})
    sum = sum * t + coefficient;
  auto exponents = convert<int32>(whole), half = exponents >> 1;
  L result = sum * L((half + 127) << 23) * L((exponents - half + 127) << 23);
  return x != x ? x : x < -126.f ? L() : result;
}

template <class L> L tanh_lanes(L x) {
  L square = x * x, near_zero = x + x * square * (square * (2 / 15.f) - 1 / 3.f);
  return square < 1 / 64.f ? near_zero : 1.f - 2.f / (exp2_lanes(x * 2.88539008f) + 1.f);
}

template <class L, class Function> L each_lane(L x, Function function) {
  for (unsigned i = 0; i < lane_count<L>; i++)
    x[i] = function(x[i]);
  return x;
}

template <class L> L floor_lanes(L x) { return __builtin_elementwise_floor(x); }

// A function's result is rounded to nearest, whatever the rounding register says.
template <class T, class L> vector<T, lane_count<L>> function_result(L x) {
  occupy<unit::alu, lane_count<L> / 16>();
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else {
    auto bits = reinterpret<uint32>(x);
    return convert<uint16>((x != x ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

template <class T, class L> auto saturate_to(L x) {
  constexpr float limit = float(uint64_t(1) << (type_bits_v<T> - is_signed_v<T>));
  auto inside =
      convert<int64_t>(clamp_lanes(x == x ? x : L(), is_signed_v<T> ? -limit : 0.f, limit));
  return vector<T, lane_count<L>>::from_values(
      __builtin_elementwise_min(inside, splat<lane_count<L>>(int64_t(limit) - 1)));
}

} // namespace detail

#define TW_ELEMENTARY(name, result)                                                                \
  template <class T, unsigned N>                                                                   \
    requires detail::one_of<T, float, bfloat16>                                                    \
  vector<T, N> name(const vector<T, N> &v) {                                                       \
    auto x = v.values();                                                                           \
    return detail::function_result<T>(result);                                                     \
  }                                                                                                \
  template <unsigned N> accum<accfloat, N> name(const accum<accfloat, N> &a) {                     \
    return accum<accfloat, N>(name(a.to_vector()));                                                \
  }                                                                                                \
  template <Elem T> auto name(T value) {                                                           \
    using Float = std::conditional_t<std::is_same_v<T, bfloat16>, T, float>;                       \
    return name(broadcast<Float, 2>(Float(value))).get(0);                                         \
  }

TW_ELEMENTARY(sqrt, __builtin_elementwise_sqrt(x))
TW_ELEMENTARY(inv, 1.f / x)
TW_ELEMENTARY(invsqrt, 1.f / __builtin_elementwise_sqrt(x))
TW_ELEMENTARY(sin, detail::each_lane(x, [](float angle) { return __builtin_sinf(angle); }))
TW_ELEMENTARY(cos, detail::each_lane(x, [](float angle) { return __builtin_cosf(angle); }))

template <class T> auto sincos(const T &angle) {
  return std::pair(aie::sin(angle), aie::cos(angle));
}

template <class Result = bfloat16, class T, unsigned N>
vector<Result, N> tanh(const vector<T, N> &v) {
  return detail::function_result<Result>(detail::tanh_lanes(v.values()));
}
template <class Result = bfloat16, class T, unsigned N>
vector<Result, N> exp2(const vector<T, N> &v) {
  return detail::function_result<Result>(detail::exp2_lanes(v.values()));
}

template <RealVector V, class Divisor> auto div(const V &a, const Divisor &b) {
  return mul(a, aie::inv(b));
}
inline float div(float a, float b) { return a * aie::inv(b); }

template <class Result = float, class Source>
  requires(RealVector<Source> || Accum<Source>)
vector<Result, Source::size()> to_float(const Source &v, int shift = 0) {
  detail::occupy<detail::unit::multiplier, Source::size() / 8>();
  auto scaled = detail::convert<float>(v.values()) * detail::power_of_two(-shift);
  return vector<Result, Source::size()>::from_values(scaled);
}
template <class Result = float, RealElem T> Result to_float(T value, int shift = 0) {
  return Result(float(value) * detail::power_of_two(-shift));
}

// The core's conversion from bfloat16 rounds down. From float it rounds to nearest.
template <class Result = int32, RealElem T, unsigned N>
vector<Result, N> to_fixed(const vector<T, N> &v, int shift = 0) {
  detail::occupy<detail::unit::converter, N / 16>();
  auto scaled = v.values() * detail::power_of_two(shift);
  return detail::saturate_to<Result>(std::is_same_v<T, bfloat16>
                                         ? detail::floor_lanes(scaled)
                                         : __builtin_elementwise_roundeven(scaled));
}
template <class Result = int32> Result to_fixed(float value, int shift = 0) {
  return to_fixed<Result>(broadcast<float, 2>(value), shift).get(0);
}

enum class lut_oor_policy { saturate, truncate };

// For parallel access, a table repeats each 128 bits of itself, and there are two such copies.
template <unsigned ParallelAccesses, class OffsetType, class SlopeType = OffsetType> struct lut {
  using offset_type = OffsetType;
  using slope_type = SlopeType;

  lut(unsigned elements, const void *first, const void * = nullptr)
      : elements(elements), bytes((const char *)first) {}

  template <class T> T at(int offset) const {
    return *(const T *)(bytes + (ParallelAccesses > 1 ? offset + (offset & ~15) : offset));
  }

  unsigned elements;
  const char *bytes;
};

template <class T, class Table, lut_oor_policy Policy = lut_oor_policy::saturate>
class parallel_lookup {
public:
  parallel_lookup(const Table &table, unsigned step_bits = 0, unsigned bias = 0)
      : table(table), step_bits(step_bits), bias(bias) {}

  template <unsigned Count, Vector V> auto fetch(const V &keys) const {
    using Value = typename Table::offset_type;
    // The core widens 8-bit values to 16 bits.
    constexpr int stride = std::max<int>(2, sizeof(Value));
    detail::occupy<detail::unit::alu, Count / 4>();
    vector<Value, Count> result;
    for (unsigned i = 0; i < Count; i++) {
      int index = (int(keys[i]) >> step_bits) + bias, last = table.elements - 1;
      index = Policy == lut_oor_policy::truncate ? index & last : std::clamp(index, 0, last);
      result.set(table.template at<Value>(index * stride), i);
    }
    return result;
  }
  template <Vector V, unsigned Count = V::size()> auto fetch(const V &keys) const {
    return fetch<Count, V>(keys);
  }

private:
  Table table;
  int step_bits, bias;
};

// Each entry of the table is a slope followed by an offset.
template <class T, class Table> class linear_approx {
public:
  linear_approx(const Table &table, int step_bits, int bias = 0, int shift_offset = 0)
      : table(table), step_bits(step_bits), bias(bias), shift_offset(shift_offset) {}

  template <Vector V> auto compute(const V &input) const {
    using Offset = typename Table::offset_type;
    constexpr bool is_float = V::is_floating_point();
    accum<std::conditional_t<is_float, accfloat, std::conditional_t<sizeof(T) == 1, acc32, acc64>>,
          V::size()>
        result;
    using Lane = typename decltype(result)::lane;
    detail::occupy<detail::unit::alu, V::size() / 4>();
    auto x = input.values();
    for (unsigned i = 0; i < V::size(); i++) {
      int entry = 2 * sizeof(Offset) * index_of(x[i]);
      Lane slope = table.template at<Offset>(entry),
           offset = table.template at<Offset>(entry + sizeof(Offset));
      if constexpr (is_float)
        result.data[i] =
            __builtin_bit_cast(float, __builtin_bit_cast(uint32, slope) & 0xFFFF0000) * x[i] +
            offset;
      else
        result.data[i] =
            slope * (x[i] & ((1 << step_bits) - 1)) + offset * (Lane(1) << shift_offset);
    }
    return result;
  }

private:
  template <class Number> int index_of(Number x) const {
    int last = table.elements - 1;
    if constexpr (std::is_same_v<Number, float>)
      return int(__builtin_fminf(
          __builtin_fmaxf(__builtin_floorf(x * detail::power_of_two(-step_bits)) + bias, 0), last));
    else
      return std::clamp((int(x) >> step_bits) + bias, 0, last);
  }

  Table table;
  int step_bits, bias, shift_offset;
};

} // namespace aie

TW_END_INLINE
