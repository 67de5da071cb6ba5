// The steps of which strips.cc makes its functions. Each is one short loop over a strip: a core has
// twelve vector registers, too few to overlap the iterations of a long one.
//
// The multiplier takes 16 bits of each factor, so a number is kept as two halves. Qn is one that
// counts steps of 2^-n. The steps need the core to round down, and not to saturate.
#pragma once

#include <aie_api/aie.hpp>
#include <aie_kernels/aie_kernel_utils.h>

#include "strips.h"

#define STEP static __attribute__((noinline))
#define AT_LEAST(count) AIE_LOOP_NO_UNROLL AIE_LOOP_MIN_ITERATION_COUNT(count)
#define EACH_VECTOR(v) AT_LEAST(1) for (int v = 0; v < n; ++v)
#define EACH_REGISTER(r, vectors) AT_LEAST(1) for (int r = 0; r < 2 * (vectors); ++r)
// Program memory is too small for a second copy of each loop, which a short count would need. So
// a step runs on past the end of a short strip.
#define EACH_PADDED(v) AT_LEAST(kFewestVectors) for (int v = 0; v < padded(n); ++v)

INLINE int padded(int n) { return larger(n, kFewestVectors); }

namespace {

using Signed = aie::vector<int16, kLanes>;
using Unsigned = aie::vector<uint16, kLanes>;
using Halves = aie::vector<bfloat16, kLanes>;
using Words = aie::vector<int32, kLanes>;
using Floats = aie::vector<float, kLanes>;
using Sums = aie::accum<accfloat, kLanes>;
using Wide = aie::accum<acc64, kLanes>;

struct Fixed {
  Signed high;
  Unsigned low;
};

// The parts of `work`. A scale is a float without its mantissa: a power of two, or zero.
struct Work {
  Fixed *a, *b, *c;
  Halves *scales, *other_scales;

  Work(i8 *work, int n)
      : a((Fixed *)work), b(a + padded(n)), c(b + padded(n)), scales((Halves *)(c + padded(n))),
        other_scales(scales + padded(n)) {}
};

// Between the functions, the core rounds to nearest.
struct Rounding {
  explicit Rounding(int mode = rnd_floor) { set_rnd(mode); }
  ~Rounding() { set_rnd(rnd_conv_even); }
};

template <class V> INLINE Lanes lanes_of(const V &v) { return (Lanes)v.to_native(); }
INLINE Lanes lanes_of(const Sums &sums) { return lanes_of(sums.to_vector<float>()); }
INLINE Sums sums_of(Lanes x) { return Sums(Floats(x)); }
INLINE Unsigned every(int bits) { return aie::broadcast<uint16, kLanes>(bits); }
template <class V> INLINE Unsigned bits_of(const V &v) { return v.template cast_to<uint16>(); }
INLINE Halves bf16_of(const Unsigned &bits) { return bits.cast_to<bfloat16>(); }
INLINE Halves every_bf16(float x) { return bf16_of(every(__builtin_bit_cast(unsigned, x) >> 16)); }

INLINE Lanes read(const i8 *strip, int v, int step = kVectorBytes) {
  return load<int>(strip + v * step);
}
INLINE const i8 *place(const Strip &x, int v) { return x.start + v * x.step; }
INLINE Lanes read(const Strip &x, int v) { return load<int>(place(x, v)); }
INLINE void write(i8 *strip, int v, Lanes x) { store<int>(strip + v * kVectorBytes, x); }

INLINE Fixed fixed(const Unsigned &high, const Unsigned &low) {
  return {high.cast_to<int16>(), low};
}
INLINE Fixed fixed(Lanes x) {
  const auto both = Words(x).cast_to<uint16>();
  return fixed(aie::filter_odd(both), aie::filter_even(both));
}
// Stores keep their order, so one that comes straight from an accumulator must not wait for
// another.
INLINE void put(Fixed &to, const Unsigned &high, const Unsigned &low) {
  to.low = low, to.high = high.cast_to<int16>();
}
INLINE Lanes joined(const Fixed &x) {
  const auto [first, second] = aie::interleave_zip(x.low, bits_of(x.high), 1);
  return lanes_of(aie::concat(first, second).cast_to<int32>());
}

// The 16 or 32 bits from `shift` on.
template <class Sum> INLINE Unsigned field(const Sum &sum, int shift) {
  return sum.template to_vector<uint16>(shift);
}
INLINE Fixed fields(const Wide &sum, int shift) {
  return fixed(field(sum, shift + 16), field(sum, shift));
}

template <class A, class B> INLINE Wide product(const A &a, const B &b) {
  return aie::mul<acc64>(a, b);
}

// sum * 2^16 + a * b, or minus. AIE2 has 16 lanes of two terms, of which the second is zero here.
template <bool Subtracts = false, class A, class B>
INLINE Wide carried(const Wide &sum, const A &a, const B &b) {
#if __AIE_ARCH__ == 20
  auto half = [&](int n) __aie_inline {
    auto terms = [&](const Unsigned &x) __aie_inline {
      return aie::concat(x.extract<16>(n), aie::zeros<uint16, 16>());
    };
    return aie::accum<acc64, 16>(mac_elem_16_2_conf(terms(bits_of(a)), a.is_signed(),
                                                    terms(bits_of(b)), b.is_signed(),
                                                    sum.extract<16>(n), 0, 1, Subtracts, 0));
  };
  return aie::concat(half(0), half(1));
#else
  return mac_elem_32_conf(bits_of(a), a.is_signed(), bits_of(b), b.is_signed(), sum, 0, 1,
                          Subtracts, 0);
#endif
}

// A product that keeps the sign of a zero, for which AIE2's second term must be -0.
INLINE Sums times(const Halves &a, const Halves &b) {
#if __AIE_ARCH__ == 20
  auto half = [&](int n) __aie_inline {
    auto terms = [&](const Halves &x, float second) __aie_inline {
      return aie::concat(x.extract<16>(n), every_bf16(second).extract<16>(0));
    };
    return aie::accum<accfloat, 16>(mul_elem_16_2(terms(a, -0.f), terms(b, 0.f)));
  };
  return aie::concat(half(0), half(1));
#else
  return aie::mul(a, b);
#endif
}

// a * b - rest. If `rest` is +0, a zero keeps its sign.
INLINE Sums times_less(const Halves &a, const Halves &b, const Sums &rest) {
  return __AIE_ARCH__ == 20 ? aie::sub(times(a, b), rest) : aie::mac(aie::op_neg(rest, true), a, b);
}

INLINE Sums added(const Sums &a, const Sums &b, bool subtracts) {
#if __AIE_ARCH__ == 20
  auto half = [&](int n) __aie_inline {
    return aie::accum<accfloat, 16>(
        add_conf(a.extract<16>(n).to_native(), b.extract<16>(n).to_native(), 0, 0, subtracts));
  };
  return aie::concat(half(0), half(1));
#else
  return aie::accum<accfloat, 64>(
             add_conf(a.grow<64>().to_native(), b.grow<64>().to_native(), 0, 0, subtracts))
      .extract<kLanes>(0);
#endif
}

// The mantissas of floats in Q30, and their scales.
STEP void unpack(Fixed *__restrict to, Halves *__restrict scales, const i8 *__restrict from,
                 int step, int n) {
  EACH_PADDED(v) {
    const Wide bits(Words(read(from, v, step)), 7);
    const Unsigned high = aie::bit_and(field(bits, 16), every(0x3fff));
    put(to[v], aie::bit_or(high, every(0x4000)), field(bits, 0));
    scales[v] = bf16_of(aie::bit_and(field(bits, 23), every(0xff80)));
  }
}

// The nearest floats to unsigned numbers in Q30 times their scales. Each half becomes the mantissa
// of a float, and only the last sum rounds. It subtracts +0 from a zero, which keeps its sign.
STEP void pack(i8 *__restrict to, const Fixed *__restrict from, const Halves *__restrict scales,
               int n) {
  auto with = [](const Sums &power, const Unsigned &mantissa) __aie_inline {
    return aie::add(power.cast_to<acc32>(), mantissa).cast_to<accfloat>();
  };
  const Halves coarse = every_bf16(0x1p9f), fine = every_bf16(0x1p-7f);
  EACH_PADDED(v) {
    const Sums high = with(aie::negmul(scales[v], coarse), bits_of(from[v].high));
    const Sums rest = aie::mac(aie::mac(high, scales[v], coarse), scales[v], fine);
    write(to, v, lanes_of(aie::sub(with(times(scales[v], fine), from[v].low), rest)));
  }
}

// Floats in Q`point`, modulo 2^32. Adding a large float aligns their bits: first those of the high
// half, and then the rest, which may borrow from it.
STEP void to_fixed(Fixed *__restrict to, const i8 *__restrict from, int step, int n, int point) {
  const Unsigned anchor = every((150 - point) << 7 | 0x40);
  const Halves fine = bf16_of(anchor), coarse = bf16_of(aie::add(anchor, every(16 << 7)));
  const Halves one = every_bf16(1);
  EACH_PADDED(v) {
    const Sums x = sums_of(read(from, v, step)), aligned = aie::mac(x, coarse, one);
    const auto rest =
        aie::mac(aie::sub(x, aie::msc(aligned, coarse, one)), fine, one).cast_to<acc32>();
    const Unsigned high = aie::sub(field(aligned.cast_to<acc32>(), 0), anchor);
    put(to[v], aie::add(high, field(rest, 16)), field(rest, 0));
  }
}

// (a * b + term * 2^32) >> shift, less at most 2^32 for the low halves' product.
INLINE Fixed multiplied(const Fixed &a, const Fixed &b, const Wide &term, int shift) {
  const Wide sum = carried(aie::mac(term, a.high, b.high), a.high, b.low);
  return fields(aie::mac(sum, a.low, b.high), shift - 16);
}
INLINE Wide wide(int term) { return Wide(aie::broadcast<int32, kLanes>(term)); }

// A step of 0 repeats the first vector of `a`.
STEP void multiply_add(Fixed *__restrict to, const Fixed *__restrict a, int step,
                       const Fixed *__restrict b, int term, int shift, int n) {
  const Wide start = wide(term);
  EACH_PADDED(v) to[v] = multiplied(Fixed(a[v * step]), Fixed(b[v]), start, shift);
}

// The terms are in Q29, with the highest power first.
struct Polynomial {
  const int *terms;
  int count;

  template <int Count> constexpr Polynomial(const int (&all)[Count]) : terms(all), count(Count) {}
};

STEP void horner(Fixed *__restrict to, const Fixed *__restrict x, const int *__restrict terms,
                 int count, int last_shift, int n) {
  int next = *terms; // Loaded a step ahead, so that no step starts by waiting for it.
  AT_LEAST(1) do {
    const Wide term = wide(next);
    const int shift = --count ? 31 : last_shift;
    next = *(terms += count > 0);
    EACH_PADDED(v) to[v] = multiplied(Fixed(to[v]), Fixed(x[v]), term, shift);
  }
  while (count);
}

// From Q31 to Q`point`.
INLINE void evaluate(Fixed *to, Polynomial p, const Fixed *x, int point, int n) {
  const Fixed first = fixed(splat(2 * p.terms[0]));
  multiply_add(to, &first, 0, x, p.terms[1], 31, n);
  horner(to, x, p.terms + 2, p.count - 2, 61 - point, n);
}

} // namespace
