// The compiler's own vectors, in which builtins take and give their lanes.
//
// A lane's type says only how wide it is: int8 to int64_t for integers of either sign, uint8 for
// two of 4 bits, uint16 for the bits of a bfloat16, and float. Plain arithmetic and rearrangements
// stay operations on these vectors, so that the optimiser sees through them.
#pragma once

// These headers melt into the kernel: they have no frames and no lines of their own.
#define TW_BEGIN_INLINE                                                                            \
  _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")             \
      _Pragma("clang attribute push(__attribute__((nodebug)), apply_to = hasType(functionType))")
#define TW_END_INLINE _Pragma("clang attribute pop") _Pragma("clang attribute pop")

// `count` lanes, of which lane I is lane `index` of `a` followed by `b`.
#define TW_SHUFFLE(count, a, b, index)                                                             \
  [&]<int... I>(std::integer_sequence<int, I...>) {                                                \
    return __builtin_shufflevector(a, b, int(index)...);                                           \
  }(std::make_integer_sequence<int, int(count)>())

namespace tilewright {

// For work so long on the host that a copy at each use would slow the compiler.
#ifdef TW_NATIVE
#define TW_ONE_COPY always_inline
#else
#define TW_ONE_COPY noinline
#endif
template <class Work> __attribute__((TW_ONE_COPY, nodebug)) auto one_copy(Work work) {
  return work();
}

#ifdef TW_NATIVE
// LLVM would fill an undefined vector with zeros, so the code generator gets a call.
#define TW_UNDEFINED(bytes)                                                                        \
  extern "C" int8 __attribute__((vector_size(bytes))) tw_undefined_##bytes() noexcept              \
      __attribute__((const));                                                                      \
  inline auto undefined_bytes(std::integral_constant<unsigned, bytes>) {                           \
    return tw_undefined_##bytes();                                                                 \
  }
TW_UNDEFINED(16)
TW_UNDEFINED(32) TW_UNDEFINED(64) TW_UNDEFINED(128) TW_UNDEFINED(256)
#endif

    TW_BEGIN_INLINE

    template <class T, unsigned N>
    using lanes __attribute__((vector_size(sizeof(T) * N))) = T;
template <class L> using lane_of = std::remove_cvref_t<decltype(std::declval<L>()[0])>;
template <class L> constexpr unsigned lane_count = sizeof(L) / sizeof(lane_of<L>);
template <class L>
concept Lanes = requires(L x) { __builtin_vectorelements(x); };
template <class T, class... Choices>
concept one_of = (std::is_same_v<T, Choices> || ...);
// Chooses among overloads by the type of the result.
template <class T> struct as {};

template <unsigned Bits, bool Signed> struct integer;
template <bool S> struct integer<4, S> : std::conditional<S, int4, uint4> {};
template <bool S> struct integer<8, S> : std::conditional<S, int8, uint8> {};
template <bool S> struct integer<16, S> : std::conditional<S, int16, uint16> {};
template <bool S> struct integer<32, S> : std::conditional<S, int32, uint32> {};
template <bool S> struct integer<64, S> : std::conditional<S, int64_t, uint64_t> {};
template <unsigned Bits, bool Signed> using integer_t = typename integer<Bits, Signed>::type;

template <class T, class L> auto convert(L x) {
  return __builtin_convertvector(x, lanes<T, lane_count<L>>);
}
template <class T, class L> auto reinterpret(L x) { return (lanes<T, sizeof(L) / sizeof(T)>)x; }
template <class L> auto as_signed(L x) { return reinterpret<integer_t<8 * sizeof(x[0]), true>>(x); }
template <class L> auto as_unsigned(L x) {
  return reinterpret<integer_t<8 * sizeof(x[0]), false>>(x);
}
template <class T, class L> auto extend(L x, bool is_signed) {
  return is_signed ? convert<T>(as_signed(x)) : convert<T>(as_unsigned(x));
}

template <unsigned N, class T> lanes<T, N> splat(T value) {
  lanes<T, 1> one = {value};
  return TW_SHUFFLE(N, one, one, I * 0);
}
template <class L> auto join(L a, L b) { return TW_SHUFFLE(2 * lane_count<L>, a, b, I); }
template <unsigned First, unsigned Count, class L> auto slice(L x) {
  if constexpr (Count == lane_count<L>)
    return x;
  else
    return TW_SHUFFLE(Count, x, x, First + I);
}

// What a register holds before it is set. On the host that is a pattern which is neither zero nor
// small, as a number of any type, so that a kernel which relies on it fails here too.
template <class L> L undefined() {
#ifdef TW_NATIVE
  if constexpr (sizeof(L) >= 16 && sizeof(L) <= 256)
    return (L)undefined_bytes(std::integral_constant<unsigned, sizeof(L)>());
  else
    return __builtin_nondeterministic_value(L());
#else
  lanes<uint8, 4> word = {0x6B, 0x5A, 0x7D, 0x5B};
  return (L)TW_SHUFFLE(sizeof(L), word, word, I % 4);
#endif
}

// Cuts `x` to N lanes, or lengthens it with lanes of `filler`.
template <unsigned N, class L> auto resized(L x, L filler = undefined<L>()) {
  constexpr int count = lane_count<L>;
  if constexpr (N <= count)
    return slice<0, N>(x);
  else
    return TW_SHUFFLE(N, x, filler, I < count ? I : count + I % count);
}

// Applies `work`, which takes vectors of Width lanes, to vectors of any one length.
template <unsigned Width, class Work, class L, class... Others>
auto by_registers(Work work, L x, Others... others) {
  constexpr unsigned N = lane_count<L>, half = N / 2;
  if constexpr (N > Width) {
    return join(by_registers<Width>(work, slice<0, half>(x), slice<0, half>(others)...),
                by_registers<Width>(work, slice<half, half>(x), slice<half, half>(others)...));
  } else {
    auto whole = work(resized<Width>(x), resized<Width>(others)...);
    return slice<0, (lane_count<decltype(whole)> * N + Width - 1) / Width>(whole);
  }
}

template <unsigned Count, class Step> void repeat(Step step) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (step.template operator()<I>(), ...);
  }(std::make_integer_sequence<int, Count>());
}

// These tell the host's estimate of cycles what a core would issue; hostcode/cycles/marks.py reads
// them. The units are those of isa/builtins.py.
enum class unit {
  multiplier = 1, alu, converter, float_multiplier, upshift, widener, rounder, unpacker, function,
  look_up, broadcast
};
template <unit Unit, unsigned Issues = 1, uint64_t Products = 0> void occupy() {
#ifndef TW_NATIVE
  (void)__builtin_annotation(Products << 32 | int(Unit) << 16 | int(Issues ? Issues : 1), "");
#endif
}
// With its result, the estimate also knows what waits for the operation.
template <unit Unit, unsigned Issues = 1, uint64_t Products = 0, class T> T made(T result) {
#ifndef TW_NATIVE
  occupy<Unit, Issues, Products>();
  if constexpr (std::is_class_v<T>) {
    auto bits = __builtin_bit_cast(_BitInt(8 * sizeof(result.mantissa)), result.mantissa);
    (void)__builtin_annotation(bits, "");
  } else {
    auto bits = __builtin_bit_cast(unsigned _BitInt(8 * sizeof(T)), result);
    (void)__builtin_annotation((unsigned _BitInt(sizeof(T) < 16 ? 128 : 8 * sizeof(T)))bits, "");
  }
#endif
  return result;
}

// Block floating point as a register holds it: an exponent for each eight mantissas.
struct block_lane;
template <unsigned N> struct blocks {
  typedef lanes<int8, N> mantissas __attribute__((aligned(8)));
  typedef lanes<int8, N / 8> exponents __attribute__((aligned(8)));
  mantissas mantissa;
  exponents exponent;
};

// A factor of so many bytes, of which it keeps half. lanes/blocks.h has the layout.
template <class Lane, unsigned Bytes> struct sparse {
  uint8 data[Bytes / 2], mask[Bytes / 8];
};

// As isa/builtins.py has it.
enum class kind { elementwise, matrix, transposed, convolution };
struct shape {
  kind form;
  int rows, terms, columns, channels;

  constexpr int sums() const { return rows * columns * channels; }
  // The element of each factor that a lane takes for a term.
  constexpr int x_index(int lane, int term) const {
    int row = lane / (columns * channels), apart = form == kind::convolution ? 1 : terms;
    return (row * apart + term) * channels + lane % channels;
  }
  constexpr int y_index(int lane, int term) const {
    int column = lane / channels % columns;
    int at = form == kind::transposed ? column * terms + term : term * columns + column;
    return at * channels + lane % channels;
  }
};

// The table of builtins specialises this for each shape of the core's multiplier.
template <shape S, class XLane, class YLane, class SumLane, bool Sparse = false> struct product {
  static constexpr bool exists = false;
};

TW_END_INLINE

} // namespace tilewright
