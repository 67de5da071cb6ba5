// The vector unit's adder, comparator and permuter, for vectors of any length. Here a lane's type
// is its element's own, sign included, and a bfloat16 is a float once it is `ordered`.
#pragma once

namespace tilewright {

#ifdef TW_NATIVE
extern "C" {
#define TW_ON_BF16(Result, name)                                                                   \
  Result name(lanes<uint16, 32>, lanes<uint16, 32>) noexcept __attribute__((const));
TW_ON_BF16(uint32, tw_lt_bf16)
TW_ON_BF16(uint32, tw_ge_bf16)
TW_ON_BF16(decltype(lanes<uint16, 32>()), tw_min_ge_bf16)
TW_ON_BF16(decltype(lanes<uint16, 32>()), tw_max_lt_bf16)
}
#endif

TW_BEGIN_INLINE

template <class L> L from_alu(L x) {
  if constexpr (Lanes<L>)
    return made<unit::alu, sizeof(L) / 64>(x);
  else
    return occupy<unit::alu, sizeof(L) / 64>(), x;
}

// Integer arithmetic wraps.
template <class L> L plus(L a, L b) { return L(as_unsigned(a) + as_unsigned(b)); }
template <class L> L minus(L a, L b) { return L(as_unsigned(a) - as_unsigned(b)); }

// The lanes as numbers that compare as the elements do.
template <class L> auto ordered(L x) {
  if constexpr (std::is_same_v<lane_of<L>, bfloat16>)
    return computed::from_bf16<lanes<float, lane_count<L>>>(reinterpret<uint16>(x));
  else
    return x;
}

// Calls `work` on the vectors, taken to have the sign that is chosen at run time.
template <class Work, class... L> auto with_sign(bool is_signed, Work work, L... x) {
  using Result = decltype(work(x...));
  return is_signed ? (Result)work(as_signed(x)...) : (Result)work(as_unsigned(x)...);
}

// A bit for each lane of a comparison, and the way back.
template <unsigned N> using flags __attribute__((ext_vector_type(N < 8 ? 8 : N))) = bool;
template <unsigned N> using flag_bits = unsigned _BitInt(N < 8 ? 8 : N);

template <class L> auto bits_of(L truth) {
  constexpr unsigned N = lane_count<L>;
  auto all = __builtin_convertvector(resized<(N < 8 ? 8 : N)>(truth, L()), flags<N>);
  return __builtin_bit_cast(flag_bits<N>, all);
}

template <class L> L choose(L unset, L set, flag_bits<lane_count<L>> bits) {
  constexpr unsigned N = lane_count<L>;
  auto a = as_signed(unset), b = as_signed(set);
  auto truth = __builtin_convertvector(__builtin_bit_cast(flags<N>, bits),
                                       lanes<lane_of<decltype(a)>, (N < 8 ? 8 : N)>);
  return from_alu((L)(slice<0, N>(truth) != 0 ? b : a));
}

template <bool Less, class L> auto compared(L a, L b) {
#ifdef TW_NATIVE
  if constexpr (one_of<lane_of<L>, bfloat16> && lane_count<L> <= 32) {
    auto x = resized<32>(reinterpret<uint16>(a)), y = resized<32>(reinterpret<uint16>(b));
    return flag_bits<lane_count<L>>(Less ? tw_lt_bf16(x, y) : tw_ge_bf16(x, y));
  }
#endif
  auto truth = Less ? ordered(a) < ordered(b) : ordered(a) >= ordered(b);
  return bits_of(made<unit::alu, sizeof(L) / 64>(truth));
}
template <class L> auto less(L a, L b) { return compared<true>(a, b); }
template <class L> auto at_least(L a, L b) { return compared<false>(a, b); }
template <class L> auto same(L a, L b) {
  return bits_of(made<unit::alu, sizeof(L) / 64>(ordered(a) == ordered(b)));
}

// Each takes `b` where its comparison holds, which decides what becomes of a NaN.
template <bool Greater, class L> L extreme(L a, L b) {
  if constexpr (std::is_integral_v<lane_of<L>>) {
    return from_alu(Greater ? __builtin_elementwise_max(a, b) : __builtin_elementwise_min(a, b));
#ifdef TW_NATIVE
  } else if constexpr (one_of<lane_of<L>, bfloat16>) {
    auto pick = [](auto x, auto y) {
      return Greater ? tw_max_lt_bf16(x, y) : tw_min_ge_bf16(x, y);
    };
    return (L)by_registers<32>(pick, reinterpret<uint16>(a), reinterpret<uint16>(b));
#endif
  } else {
    auto takes_b = Greater ? ordered(a) < ordered(b) : ordered(a) >= ordered(b);
    auto x = as_signed(a), y = as_signed(b);
    return from_alu((L)(__builtin_convertvector(takes_b, decltype(x)) != 0 ? y : x));
  }
}
template <class L> L excess(L a, L b) { return minus(extreme<true>(a, b), b); }

template <class L> L magnitude(L x) {
  if constexpr (std::is_integral_v<lane_of<L>>)
    return from_alu(x < 0 ? minus(L(), x) : x);
  else
    return from_alu((L)(as_unsigned(x) << 1 >> 1));
}

// Machine code keeps a vector in registers, so it takes parts by shuffles, and not from memory.
template <class Whole, class Part>
constexpr bool by_shuffles =
#ifdef TW_NATIVE
    Lanes<Whole> && sizeof(Whole) >= 16 && (sizeof(Part) <= 8 || sizeof(Whole) <= 8 * sizeof(Part));
#else
    false;
#endif
template <class Whole, class Part>
using words_for = lanes<integer_t<(sizeof(Part) <= 8 ? 8 * sizeof(Part) : 32), true>,
                        sizeof(Whole) / (sizeof(Part) <= 8 ? sizeof(Part) : 4)>;

// Parts of a vector. An index wraps.
template <class Part, class Whole> Part part_of(Whole tw_whole, unsigned index) {
  constexpr unsigned count = sizeof(Whole) / sizeof(Part), N = sizeof(Part) / 4;
  if constexpr (!by_shuffles<Whole, Part>) {
    typedef Part unaligned __attribute__((aligned(1)));
    return ((const unaligned *)&tw_whole)[index % count];
  } else if constexpr (sizeof(Part) <= 8) {
    auto lane = __builtin_bit_cast(words_for<Whole, Part>, tw_whole)[index % count];
    return __builtin_bit_cast(Part, lane);
  } else {
    auto words = __builtin_bit_cast(words_for<Whole, Part>, tw_whole);
    auto part = slice<0, N>(words);
    repeat<count>([&]<int K>() { part = index % count == K ? slice<K * N, N>(words) : part; });
    return __builtin_bit_cast(Part, part);
  }
}
template <class Whole, class Part> Whole with_part(Whole tw_whole, unsigned index, Part part) {
  constexpr unsigned count = sizeof(Whole) / sizeof(Part), N = sizeof(Part) / 4;
  if constexpr (!by_shuffles<Whole, Part>) {
    typedef Part unaligned __attribute__((aligned(1)));
    return ((unaligned *)&tw_whole)[index % count] = part, tw_whole;
  } else {
    auto words = __builtin_bit_cast(words_for<Whole, Part>, tw_whole);
    if constexpr (sizeof(Part) <= 8) {
      words[index % count] = __builtin_bit_cast(lane_of<decltype(words)>, part);
    } else {
      auto own = __builtin_bit_cast(lanes<int32, N>, part);
      auto wide = TW_SHUFFLE(count * N, own, own, I % N);
      repeat<count>([&]<int K>() {
        if (index % count == K)
          words = TW_SHUFFLE(count * N, words, wide, I + (I / N == K) * count * N);
      });
    }
    return __builtin_bit_cast(Whole, words);
  }
}
template <class Whole, class... Parts> Whole from_parts(Parts... parts) {
  Whole whole = undefined<Whole>();
  unsigned index = 0;
  return ((whole = with_part(whole, index++, parts)), ...);
}
template <class Whole, class Part> Whole repeated(Part part) {
  using Word = integer_t<(sizeof(Part) < 8 ? 8 * sizeof(Part) : 64), true>;
  auto words = __builtin_bit_cast(lanes<Word, sizeof(Part) / sizeof(Word)>, part);
  return (Whole)TW_SHUFFLE(sizeof(Whole) / sizeof(Word), words, words,
                           I % (sizeof(Part) / sizeof(Word)));
}

// The lanes of `a` followed by `b`, from lane `first` on.
template <class L> L window(L a, L b, unsigned first) {
  typedef L unaligned __attribute__((aligned(1)));
  auto tw_both = join(a, b);
  first = first < lane_count<L> ? first : lane_count<L>;
#ifdef TW_NATIVE
  if constexpr (sizeof(L) >= 16 && sizeof(L) <= 64) {
    auto bytes = resized<128>(reinterpret<int8>(tw_both));
    return (L)slice<0, sizeof(L)>(builtin::shift(as<lanes<int8, 64>>(), slice<0, 64>(bytes),
                                                 slice<64, 64>(bytes), 0, first * sizeof(a[0])));
  }
#endif
  return *(const unaligned *)((const lane_of<L> *)&tw_both + first);
}

template <class L> L shuffled(L a, L b, unsigned mode) {
  using Bytes = lanes<int8, 64>;
  return (L)builtin::shuffle(as<Bytes>(), (Bytes)a, (Bytes)b, mode);
}
template <class L> L shifted(L a, L b, unsigned step, unsigned bytes) {
  using Bytes = lanes<int8, 64>;
  return (L)builtin::shift(as<Bytes>(), (Bytes)a, (Bytes)b, step, bytes);
}

// Bits 8 and up of a mode choose the shuffle of the exponents.
template <unsigned Size>
auto shuffled(blocks_of<64, Size> a, blocks_of<64, Size> b, unsigned mode) {
  constexpr unsigned equivalents[] = {22, 23, 10, 11, 8, 9, 6, 7, 12, 13, 14, 15};
  auto spread = [](auto x) { return convert<int64_t>(lanes<int8, 8>(x.exponent)); };
  a.mantissa = shuffled<lanes<int8, 64>>(a.mantissa, b.mantissa, mode & 63);
  a.exponent = convert<int8>(shuffled(spread(a), spread(b), equivalents[(mode >> 8) % 12]));
  return a;
}

template <unsigned Size> auto half_of(blocks_of<128, Size> whole, unsigned index) {
  return blocks_of<64, Size>{{part_of<lanes<int8, 64>>(whole.mantissa, index),
                              part_of<lanes<int8, 8>>(whole.exponent, index)}};
}
template <unsigned Size>
auto with_half(blocks_of<128, Size> whole, unsigned index, blocks_of<64, Size> half) {
  return blocks_of<128, Size>{{with_part(whole.mantissa, index, half.mantissa),
                               with_part(whole.exponent, index, half.exponent)}};
}
template <class B> B undefined_blocks() {
  return {{undefined<typename B::mantissas>(), undefined<typename B::exponents>()}};
}

TW_END_INLINE

} // namespace tilewright
