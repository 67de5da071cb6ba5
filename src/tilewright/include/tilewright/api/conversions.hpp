// Conversions between fixed and floating point.
//
// The vector unit has no instruction for either. It adds a float so large that the last bit of the
// sum is worth one unit, and reads the sum's bits as an integer, or the other way round.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// A float whose last bit is worth 2^-shift, with room for 16 bits of either sign.
template <unsigned N> auto anchor(int shift) { return splat<N>(int32(0x4B010000 - (shift << 23))); }

template <class L> auto float_sum(L a, L b, unsigned config = 0) {
  return as_signed(add_sums(reinterpret<float>(a), reinterpret<float>(b), config));
}

// Both take and give the bits of floats. The integers are of at most 16 bits.
template <class L> L floated(L integers, int shift) {
  L big = anchor<lane_count<L>>(shift);
  return float_sum(add_sums(integers, big), big, LANES_NEGATE_SECOND);
}
template <class L> L fixed(L floats, int shift) {
  L big = anchor<lane_count<L>>(shift);
  return add_sums(float_sum(floats, big), big, LANES_NEGATE_SECOND);
}

// Half-words, the most significant first.
template <class L> auto floats_of(L x, bool is_signed, int shift) {
  constexpr int N = lane_count<L>, count = sizeof(x[0]) / 2;
  if constexpr (count <= 1) {
    return floated(upshifted<int32>(x, 0, is_signed), shift);
  } else {
    auto halves = reinterpret<int16>(x);
    auto part = [&]<int K>() {
      auto own = from_alu(TW_SHUFFLE(N, halves, halves, I * count + K));
      return floated(upshifted<int32>(own, 0, is_signed && K == count - 1), shift - 16 * K);
    };
    auto sum = part.template operator()<count - 1>();
    repeat<count - 1>(
        [&]<int K>() { sum = float_sum(sum, part.template operator()<count - 2 - K>()); });
    return sum;
  }
}

template <class Result, class L> auto integers_of(L floats, bool is_signed, int shift) {
  constexpr unsigned N = lane_count<L>;
  return in_modes(LANES_SATURATE, tw_rounding, [&] {
    if constexpr (sizeof(Result) <= 2) {
      return accum<acc32, N>(fixed(floats, shift)).template to_vector_sign<Result>(is_signed);
    } else {
      auto upper = shift_rounded<int16>(fixed(floats, shift - 16), 0, is_signed_v<Result>);
      L taken = floated(upshifted<int32>(upper, 0, is_signed_v<Result>), shift - 16);
      L rest = fixed(float_sum(floats, taken, LANES_NEGATE_SECOND), shift);
      rest = extreme<false>(extreme<true>(rest, splat<N>(-0xFFFF)), splat<N>(0xFFFF));
      auto sum = add_sums(upshifted<int64_t>(upper, 16, is_signed_v<Result>),
                          upshifted<int64_t>(rest, 0, true));
      return accum<acc64, N>(sum).template to_vector_sign<Result>(is_signed);
    }
  });
}

template <class V> auto float_bits(const V &v) {
  if constexpr (Accum<V>)
    return as_signed(v.lanes());
  else
    return float_bits(accum<accfloat, V::size()>(v));
}

} // namespace detail

template <class Result = float, class Source>
  requires(VectorOrOp<Source> || Accum<Source>) && (!ComplexVector<Source>)
constexpr vector<Result, Source::size()> to_float(const Source &source, int shift = 0) {
  TW_REQUIRE(!detail::bare_t<Source>::is_floating_point(), "to_float() takes integers");
  auto given = detail::operand(source);
  accum<accfloat, Source::size()> result =
      detail::floats_of(given.value.lanes(), given.is_signed, shift);
  return result.template to_vector<Result>();
}
template <class Result = float> constexpr Result to_float(int value, int shift = 0) {
  if constexpr (__AIE_ARCH__ == 21 && SameAs<Result, float>)
    return fix2float(value, shift);
  else
    return to_float<Result>(broadcast<int32, 16>(value), shift).get(0);
}

// These round to nearest, and saturate.
template <class Result = int32, class Source>
  requires(RealVector<Source> || Accum<Source>)
constexpr vector<Result, Source::size()> to_fixed_sign(const Source &v, bool is_signed,
                                                       int shift = 0) {
  TW_REQUIRE(Source::is_floating_point(), "to_fixed() takes floats or bfloat16");
  return detail::integers_of<Result>(detail::float_bits(v), is_signed, shift);
}
template <class Result = int32, class Source>
  requires(RealVector<Source> || Accum<Source>)
auto to_fixed(const Source &v, int shift = 0) {
  // On npu1 the limits are those of a signed result, whatever its type.
  return to_fixed_sign<Result>(v, __AIE_ARCH__ == 20 || detail::is_signed_v<Result>, shift);
}
template <AnyOf<int8, int16, int32> Result = int32> Result to_fixed(float value, int shift = 0) {
  if constexpr (__AIE_ARCH__ == 21)
    return float2fix(value, shift);
  else
    return to_fixed<Result>(broadcast<float, 16>(value), shift).get(0);
}

template <AnyOf<int16, int32> Result = int32, unsigned N>
vector<Result, N> to_fixed_floor(const vector<bfloat16, N> &v, int shift = 0) {
  vector<int32, N> words = detail::floored_bf16(v.lanes(), shift);
  if constexpr (sizeof(Result) == 4)
    return words;
  else
    return filter_even(words.template cast_to<int16>());
}

} // namespace aie

TW_END_INLINE
