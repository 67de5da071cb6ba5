// The ways into and out of accumulators, for vectors of any length, as the core's own builtins.
#pragma once

namespace tilewright {

TW_BEGIN_INLINE

// Of the lengths in which the core has a conversion, the shortest that takes N lanes at once, or
// else the longest. It is 0 if the core has none. `Has<Length>` asks the table.
template <unsigned N, template <unsigned> class Has> constexpr unsigned best_length() {
  constexpr bool has[] = {Has<8>::value, Has<16>::value, Has<32>::value, Has<64>::value};
  unsigned best = 0;
  for (unsigned i = 0; i < 4 && best < N; i++) best = has[i] ? 8 << i : best;
  return best;
}
template <class Narrow, class Wide> struct converts {
  template <unsigned N> using in = std::bool_constant<builtin::has_conversion<Narrow, Wide, N>>;
};
template <class Narrow, class Wide, unsigned N>
constexpr unsigned conversion_length = best_length<N, converts<Narrow, Wide>::template in>();

// Integers of twice the width. Two of 4 bits, in a uint8, give two lanes.
template <class L> auto unpacked(L x, bool is_signed) {
  constexpr bool nibbles = std::is_same_v<lane_of<L>, uint8>;
  constexpr unsigned width = lane_count<L> > 32 ? builtin::widest_packing / 16 : 32;
  using Result = std::conditional_t<nibbles, lanes<int8, 2 * width>, lanes<int16, width>>;
  return by_registers<width>(
      [&](auto part) { return builtin::unpack(as<Result>(), part, is_signed); }, x);
}

template <class L> auto packed(L x, bool is_signed) {
  constexpr unsigned bytes = sizeof(L) > 64 ? builtin::widest_packing / 8 : 64;
  using Result = lanes<std::conditional_t<sizeof(x[0]) == 1, uint8, int8>, bytes / 2>;
  return by_registers<bytes / sizeof(x[0])>(
      [&](auto part) { return builtin::pack(as<Result>(), part, is_signed); }, x);
}

template <class Wide, class L> auto upshifted(L x, int shift, bool is_signed) {
  using Narrow = lane_of<L>;
  if constexpr (std::is_same_v<Narrow, uint8> || sizeof(Wide) == 8 * sizeof(Narrow)) {
    return upshifted<Wide>(unpacked(x, is_signed), shift, is_signed);
  } else if constexpr (sizeof(Wide) == sizeof(Narrow)) {
    return x; // No conversion keeps the width, so this is a move, and the shift is lost.
  } else {
    constexpr unsigned N = conversion_length<Narrow, Wide, lane_count<L>>;
    return by_registers<N>(
        [&](auto part) { return builtin::upshift(as<lanes<Wide, N>>(), part, shift, is_signed); },
        x);
  }
}

template <class Narrow, class L> auto shift_rounded(L x, int shift, bool is_signed) {
  using Wide = lane_of<L>;
  if constexpr (std::is_same_v<Narrow, uint8>) {
    return packed(shift_rounded<int8>(x, shift, is_signed), is_signed);
  } else if constexpr (sizeof(Wide) == 8 * sizeof(Narrow)) {
    return packed(shift_rounded<int16>(x, shift, is_signed), is_signed);
  } else if constexpr (sizeof(Wide) == sizeof(Narrow)) {
    return x;
  } else {
    constexpr unsigned N = conversion_length<Narrow, Wide, lane_count<L>>;
    return by_registers<N>(
        [&](auto part) {
          return builtin::shift_round(as<lanes<Narrow, N>>(), part, shift, is_signed);
        },
        x);
  }
}

template <class L> auto from_bf16(L x) {
  constexpr unsigned N = conversion_length<uint16, float, lane_count<L>>;
  return by_registers<N>([](auto part) { return builtin::from_bf16(as<lanes<float, N>>(), part); },
                         x);
}

template <class L> auto to_bf16(L x) {
  constexpr unsigned N = conversion_length<uint16, float, lane_count<L>>;
  return by_registers<N>([](auto part) { return builtin::to_bf16(as<lanes<uint16, N>>(), part); },
                         x);
}

template <class L> auto floored_bf16(L x, int shift) {
  return by_registers<16>(
      [&](auto part) { return builtin::floor_bf16(as<lanes<int32, 16>>(), part, shift); }, x);
}

// Does `work` under other modes.
template <class Work> auto in_modes(unsigned saturation, unsigned rounding, Work work) {
  lanes_modes before = {tw_saturation, tw_rounding};
  tw_set_saturation(saturation), tw_set_rounding(rounding);
  auto result = work();
  tw_set_saturation(before.saturation), tw_set_rounding(before.rounding);
  return result;
}

#if __AIE_ARCH__ == 21
template <unsigned Size> blocks_of<64, Size> to_blocks(lanes<float, 64> x) {
  return {builtin::to_blocks(as<blocks<64>>(), std::integral_constant<int, Size>(), x)};
}
template <class L> auto exp2_of(L x) {
  return by_registers<16>([](auto part) { return builtin::exp2(as<lanes<uint16, 16>>(), part); },
                          x);
}
template <class L> auto tanh_of(L x) {
  return by_registers<16>([](auto part) { return builtin::tanh(as<lanes<uint16, 16>>(), part); },
                          x);
}
#endif

TW_END_INLINE

} // namespace tilewright
