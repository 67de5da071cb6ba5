// Each family of builtins in terms of the lane library. The table's declarations call these.
#pragma once

namespace tilewright::computed {

TW_BEGIN_INLINE

template <class T, unsigned N> using library_lanes = T __attribute__((ext_vector_type(N)));
template <class L> auto given(L x) { return (library_lanes<lane_of<L>, lane_count<L>>)x; }
inline auto given(float x) { return library_lanes<float, 1>(x); }
inline auto given(int32 x) { return library_lanes<int32, 1>(x); }

template <class R, class L> R upshift(L x, int shift, int is_signed) {
  auto wide = given(extend<lane_of<R>>(x, is_signed));
  // Lanes that have room to spare cannot overflow.
  bool has_room = (shift & 63) < 8 * int(sizeof(wide[0]) - sizeof(x[0]));
  uint32 mode = has_room ? LANES_WRAP : tw_saturation;
  if constexpr (sizeof(wide[0]) == 4)
    return (R)lanes_upshift_32(wide, shift, mode);
  else
    return (R)lanes_upshift_64(wide, shift, mode);
}

template <class R, class L> R shift_round(L x, int shift, int is_signed) {
  lanes_modes modes = {tw_saturation, tw_rounding};
  constexpr int bits = 8 * sizeof(lane_of<R>);
  if constexpr (sizeof(x[0]) == 4)
    return __builtin_convertvector(lanes_srs_32(given(x), shift, bits, is_signed, modes), R);
  else
    return __builtin_convertvector(lanes_srs_64(given(x), shift, bits, is_signed, modes), R);
}

template <class R, class L> R unpack(L x, int is_signed) {
  if constexpr (std::is_same_v<lane_of<L>, uint8>) {
    auto low = is_signed ? as_signed(x << 4) >> 4 : as_signed(x & 15);
    auto high = is_signed ? as_signed(x) >> 4 : as_signed(x >> 4);
    return TW_SHUFFLE(lane_count<R>, low, high, I / 2 + I % 2 * lane_count<L>);
  } else {
    return extend<lane_of<R>>(x, is_signed);
  }
}

template <class R, class L> R pack(L x, int is_signed) {
  constexpr unsigned N = lane_count<L>, bits = 4 * sizeof(x[0]);
  auto wide = given(extend<int32>(x, is_signed));
  auto kept =
      convert<uint8>((lanes<int32, N>)lanes_saturate_32(wide, bits, is_signed, tw_saturation));
  if constexpr (bits == 8)
    return (R)kept;
  else
    return (TW_SHUFFLE(N / 2, kept, kept, 2 * I) & 15) | TW_SHUFFLE(N / 2, kept, kept, 2 * I + 1)
                                                             << 4;
}

template <class R, class L> R from_bf16(L x) { return (R)lanes_from_bf16(given(x)); }
template <class R, class L> R to_bf16(L x) { return (R)lanes_to_bf16(given(x), tw_rounding); }
template <class R, class L> R floor_bf16(L x, int shift) {
  return (R)lanes_floor_bf16(given(x), shift);
}
template <class R, class L> R exp2(L x) { return (R)lanes_exp2(given(x)); }
template <class R, class L> R tanh(L x) { return (R)lanes_tanh(given(x)); }
template <class R> R inverse(float x) { return lanes_inverse(given(x))[0]; }
template <class R> R inverse_sqrt(float x) { return lanes_inverse_sqrt(given(x))[0]; }
template <class R> R sqrt(float x) { return lanes_sqrt(given(x))[0]; }
template <class R> R float_to_fixed(float x, int shift) {
  return lanes_float_to_fixed(given(x), shift)[0];
}
template <class R> R fixed_to_float(int32 x, int shift) {
  return lanes_fixed_to_float(given(x), shift)[0];
}

template <class R, int Size, class L> R to_blocks(L x) {
  R tw_result;
  repeat<lane_count<L> / 16>([&]<int K>() {
    uint8 exponents[2];
    auto mantissas = lanes_to_blocks(given(slice<16 * K, 16>(x)), Size, tw_rounding, exponents);
    LANES_AT(int8_t, &tw_result, 16 * K) = mantissas;
    tw_result.exponent[2 * K] = exponents[0], tw_result.exponent[2 * K + 1] = exponents[1];
  });
  return tw_result;
}

template <class R, class P> R sum_of(P products, R first, R second, uint32 terms, uint32 config) {
  if constexpr (std::is_same_v<lane_of<R>, float>)
    return (R)lanes_accumulate_floats(given(products), given(first), given(second), terms, config);
  else if constexpr (sizeof(first[0]) == 4)
    return (R)lanes_accumulate_32(given(products), given(first), given(second), terms, config);
  else
    return (R)lanes_accumulate_64(given(products), given(first), given(second), terms, config);
}

template <class R>
using products_for =
    lanes<std::conditional_t<one_of<lane_of<R>, float>, double, lane_of<R>>, lane_count<R>>;

template <class R> R add_sums(R first, R second, uint32 config) {
  return sum_of(products_for<R>(), first, second, LANES_FIRST | LANES_SECOND, config);
}

template <unsigned Mode, class L> L shuffle_in_mode(L a, L b) {
  constexpr int size = LANES_SHUFFLES[Mode].bits < 64 ? LANES_SHUFFLES[Mode].bits / 8 : 8;
  auto x = reinterpret<integer_t<8 * size, true>>(a), y = (decltype(x))b;
  return (L)TW_SHUFFLE(64 / size, x, y, lanes_shuffle_source(Mode, I * size) / size);
}

// The mode is nearly always a constant, and then only one shuffle remains.
template <class R, unsigned First = 0, unsigned End = shuffle_modes>
R shuffle(R a, R b, uint32 mode) {
  if constexpr (End - First == 1) {
    if ((mode & 63) != First) tw_unmodelled("a shuffle mode that this core does not have");
    return shuffle_in_mode<First>(a, b);
  } else {
    constexpr unsigned middle = (First + End) / 2;
    return (mode & 63) < middle ? shuffle<R, First, middle>(a, b, mode)
                                : shuffle<R, middle, End>(a, b, mode);
  }
}

template <class R> R shift(R a, R b, uint32 step, uint32 amount) {
  typedef R unaligned __attribute__((aligned(1)));
  R tw_bytes[3] = {a, b, R()};
  R moved = *(const unaligned *)((const char *)tw_bytes + lanes_shift_source(0, amount, 0));
  if (!step) return moved;
  R stepped = *(const unaligned *)((const char *)tw_bytes + lanes_shift_source(step, 0, 0));
  constexpr R place = []<int... I>(std::integer_sequence<int, I...>) {
    return R{I...};
  }(std::make_integer_sequence<int, 64>());
  return place < int8(64 - (amount & 127)) ? stepped : moved;
}

// An element-wise product is short enough to inline.
template <shape S, class R, class X, class Y, class... Sums>
R multiply_inline(X x, Y y, uint32 config, Sums... sums) {
  using Lane = lane_of<products_for<R>>;
  constexpr unsigned N = S.channels;
  auto term = [&]<unsigned K>() {
    auto left = slice<K * N, N>(x), right = slice<K * N, N>(y);
    if constexpr (std::is_same_v<Lane, double>)
      return (products_for<R>)(lanes_factor(given(left)) * lanes_factor(given(right)));
    else
      return as_unsigned(extend<Lane>(left, config & LANES_X_SIGNED)) *
             as_unsigned(extend<Lane>(right, config & LANES_Y_SIGNED));
  };
  auto products = term.template operator()<0>();
  if constexpr (S.terms == 2) products += term.template operator()<1>();
  R addends[] = {sums..., R(), R()};
  constexpr uint32 terms = (2 << sizeof...(Sums)) - 1;
  return sum_of((products_for<R>)products, addends[0], addends[1], terms, config);
}

// Any other is a function of the runtime, which is compiled with loops vectorised.
template <auto Function, class R, class X, class Y, class... Sums>
R multiply_by_call(X tw_x, Y tw_y, uint32 config, Sums... sums) {
  R tw_sums[] = {sums..., R()};
  constexpr unsigned count = sizeof...(Sums);
  Function(tw_sums, &tw_x, &tw_y, count > 0 ? tw_sums : nullptr, count > 1 ? tw_sums + 1 : nullptr,
           config);
  return tw_sums[0];
}

TW_END_INLINE

} // namespace tilewright::computed
