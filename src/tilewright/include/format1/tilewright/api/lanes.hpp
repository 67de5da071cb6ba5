// The host vectors under the AIE API, and the core's rules for narrowing and widening numbers.
#pragma once

namespace aie::detail {

template <class Part> struct complex {
  Part real, imag;

  friend constexpr complex operator-(complex z) { return complex(-z.real, -z.imag); }
  friend constexpr complex operator+(complex a, complex b) {
    return complex(a.real + b.real, a.imag + b.imag);
  }
  friend constexpr complex operator-(complex a, complex b) { return a + -b; }
  friend constexpr complex operator*(complex a, complex b) {
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real);
  }
  friend constexpr bool operator==(complex a, complex b) {
    return a.real == b.real && a.imag == b.imag;
  }
};

} // namespace aie::detail

using cint16 = aie::detail::complex<int16>;
using cint32 = aie::detail::complex<int32>;
using cfloat = aie::detail::complex<float>;
using cint16_t = cint16;
using cint32_t = cint32;

namespace aie::detail {

// As scalar machine code, the longest operations would fill program memory if each use had a copy.
#ifdef TW_NATIVE
template <class Work> __attribute__((noinline)) auto one_copy(Work work) { return work(); }
#else
template <class Work> __attribute__((always_inline, nodebug)) auto one_copy(Work work) {
  return work();
}
#endif

TW_BEGIN_INLINE

template <class T, unsigned N> using lanes __attribute__((vector_size(sizeof(T) * N))) = T;
template <class L> using lane_of = std::remove_cvref_t<decltype(std::declval<L>()[0])>;
template <class L> constexpr unsigned lane_count = sizeof(L) / sizeof(lane_of<L>);

template <class T, class... Choices>
concept one_of = (std::is_same_v<T, Choices> || ...);
template <class T> constexpr bool is_nibble = one_of<T, int4, uint4>;
template <class T> constexpr bool is_floating_point_v = one_of<T, float, bfloat16, cfloat>;
template <class T> constexpr unsigned type_bits_v = is_nibble<T> ? 4 : 8 * sizeof(T);
template <class T> constexpr bool is_signed_v = is_floating_point_v<T> || T(-1) < T(0);
template <class Part> constexpr bool is_signed_v<complex<Part>> = true;

template <class T>
concept Complex = one_of<T, cint16, cint32, cfloat>;
template <class T> constexpr bool is_complex_v = Complex<T>;
template <class T> struct part : std::type_identity<T> {};
template <class Part> struct part<complex<Part>> : std::type_identity<Part> {};
template <class T> using part_t = typename part<T>::type;

template <unsigned Bits, bool Signed> struct integer;
template <bool S> struct integer<4, S> : std::conditional<S, int4, uint4> {};
template <bool S> struct integer<8, S> : std::conditional<S, int8, uint8> {};
template <bool S> struct integer<16, S> : std::conditional<S, int16, uint16> {};
template <bool S> struct integer<32, S> : std::conditional<S, int32, uint32> {};
template <bool S> struct integer<64, S> : std::conditional<S, int64_t, uint64_t> {};
template <unsigned Bits, bool Signed> using integer_t = typename integer<Bits, Signed>::type;
template <class T> using unsigned_t = integer_t<type_bits_v<T>, false>;
template <class T> using signed_t = integer_t<type_bits_v<T>, true>;

template <class T, class L> auto convert(L x) {
  return __builtin_convertvector(x, lanes<T, lane_count<L>>);
}
template <class T, class L> auto reinterpret(L x) { return (lanes<T, sizeof(L) / sizeof(T)>)x; }
template <class L> auto as_unsigned(L x) { return reinterpret<unsigned_t<lane_of<L>>>(x); }

// `count` lanes, of which lane I is lane `index` of `a` followed by `b`.
#define TW_SHUFFLE(count, a, b, index)                                                             \
  [&]<int... I>(std::integer_sequence<int, I...>) {                                                \
    return __builtin_shufflevector(a, b, int(index)...);                                           \
  }(std::make_integer_sequence<int, int(count)>())

template <unsigned N, class T> lanes<T, N> splat(T value) {
  lanes<T, 1> one = {value};
  return TW_SHUFFLE(N, one, one, I * 0);
}
template <class L> auto join(L a, L b) { return TW_SHUFFLE(2 * lane_count<L>, a, b, I); }
template <unsigned First, unsigned Count, class L> auto slice(L x) {
  return TW_SHUFFLE(Count, x, x, First + I);
}

// The lanes of `a` followed by `b`, from lane `first` on.
template <class L> L window(L a, L b, unsigned first) {
  typedef L unaligned __attribute__((aligned(1)));
  auto tw_both = join(a, b);
  first = first < lane_count<L> ? first : lane_count<L>;
  return *(const unaligned *)((const lane_of<L> *)&tw_both + first);
}

// Calls `use.operator()<value>()`, so that a size which the API takes as an argument can shape a
// shuffle. It is nearly always a constant, and then only one call remains.
template <unsigned Most, unsigned Candidate = 1, class Use>
auto with_power_of_two(unsigned value, Use use) {
  if (value == Candidate)
    return use.template operator()<Candidate>();
  if constexpr (Candidate < Most)
    return with_power_of_two<Most, 2 * Candidate>(value, use);
  else
    tw_abort("rearranges a vector by a size that is not a power of two within its length");
}

template <unsigned Count, class Step> void repeat(Step step) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (step.template operator()<I>(), ...);
  }(std::make_integer_sequence<int, Count>());
}

// Tells the cycle estimate (hostcode/cycles.py) which unit of the core an operation occupies.
enum class unit { multiplier = 1, alu = 2, converter = 3 };
template <unit Unit, unsigned Issues> void occupy() {
#ifndef TW_NATIVE
  (void)__builtin_annotation(int(Unit) << 16 | int(Issues ? Issues : 1), "");
#endif
}
constexpr unsigned register_bits = 512;
constexpr unsigned accumulator_bits = __AIE_ARCH__ == 20 ? 1024 : 2048;

// Rounding adds a bias and then drops the low bits. In each of the core's modes the bias is one of
// two numbers, chosen by the sign or by the parity of what is kept, or by neither.
template <class L, class Bits> L rounding_bias(L negative, L kept, Bits dropped) {
  using T = lane_of<L>;
  unsigned mode = tw_rounding;
  T by_sign = mode & 2 ? 1 : 0, by_parity = mode & 4 ? 1 : 0, flip = mode & 1;
  L up = ((negative & by_sign) | (kept & by_parity)) ^ flip;
  Bits base = mode & 8 ? dropped >> 1 : Bits{}, step = mode & 8 ? dropped & 1 : dropped;
  return base + (-up & step);
}

template <class L> L shift_right_rounding(L x, int shift) {
  using T = lane_of<L>;
  constexpr int bits = type_bits_v<T>;
  shift = shift < bits ? shift : bits - 1;
  auto dropped = (unsigned_t<T>(1) << shift) - 1;
  auto raw = as_unsigned(x), kept = as_unsigned(x >> shift);
  return L(kept + (((raw & dropped) + rounding_bias(raw >> (bits - 1), kept, dropped)) >> shift));
}

template <class L> L clamp_lanes(L x, lane_of<L> low, lane_of<L> high) {
  constexpr unsigned N = lane_count<L>;
  return __builtin_elementwise_min(__builtin_elementwise_max(x, splat<N>(low)), splat<N>(high));
}

template <class L> L shift_left_saturating(L x, int shift) {
  using T = lane_of<L>;
  if (!shift)
    return x;
  shift = shift < int(type_bits_v<T>) ? shift : type_bits_v<T> - 1;
  L shifted = L(as_unsigned(x) << shift);
  if (!tw_saturation)
    return shifted;
  L limit = (x >> (type_bits_v<T> - 1)) ^ std::numeric_limits<T>::max();
  return (shifted >> shift) == x ? shifted : limit;
}

// Clamps to the range of an integer of `Bits` bits, if the saturation register says so.
template <unsigned Bits, class L> L saturate(L x, bool is_signed) {
  using T = lane_of<L>;
  unsigned mode = tw_saturation;
  constexpr T least = std::numeric_limits<T>::min(), most = std::numeric_limits<T>::max();
  int64_t high = (int64_t(1) << (Bits - is_signed)) - 1;
  int64_t low = !is_signed ? 0 : mode == 3 ? -high : -high - 1;
  return clamp_lanes(x, mode ? T(low) : least, mode && high < most ? T(high) : most);
}

TW_END_INLINE
// Shifts that leave the width of the lanes are rare, so their code stays out of line.
template <class L> __attribute__((noinline)) void shift_far(L &x, int shift) {
  auto wide = convert<int64_t>(x);
  wide = shift < 0 ? shift_left_saturating(wide, -shift) : shift_right_rounding(wide, shift);
  if (tw_saturation)
    wide = clamp_lanes(wide, std::numeric_limits<lane_of<L>>::min(),
                       std::numeric_limits<lane_of<L>>::max());
  x = convert<lane_of<L>>(wide);
}

TW_BEGIN_INLINE

// The way out of an accumulator: shift, round, saturate. The caller drops the upper bits.
template <unsigned Bits, class L> L shift_round_saturate(L x, int shift, bool is_signed) {
  if (__builtin_expect(unsigned(shift) >= type_bits_v<lane_of<L>>, 0)) {
    L tw_copy = x;
    shift_far(tw_copy, shift);
    x = tw_copy;
  } else if (!__builtin_constant_p(shift) || shift) {
    x = shift_right_rounding(x, shift);
  }
  return saturate<Bits>(x, is_signed);
}

template <class L> auto widen_bfloat16(L halves) {
  return reinterpret<float>(convert<uint32>(halves) << 16);
}

// A float is sign and magnitude, so in the modes that go by sign the two cases change places.
template <class L> auto narrow_to_bfloat16(L x) {
  auto bits = reinterpret<uint32>(x);
  unsigned mode = tw_rounding;
  uint32 by_sign = mode & 6 ? 0 : 1, by_parity = mode & 4 ? 1 : 0;
  auto up = ((bits >> 31 & by_sign) | (bits >> 16 & by_parity)) ^ (mode & 1);
  auto rounded = bits + (mode & 8 ? 0x7FFFu : 0u) + (-up & (mode & 8 ? 1u : 0xFFFFu));
  return convert<uint16>((x != x ? bits | 0x400000 : rounded) >> 16);
}

inline float power_of_two(int exponent) {
  return __builtin_bit_cast(float, uint32(std::clamp(exponent + 127, 0, 254)) << 23);
}

} // namespace aie::detail

TW_END_INLINE
