// Elementary functions of strips. Each reduces its argument, and evaluates a polynomial in fixed
// point. The polynomials are minimax fits, within 2^-27 of their functions.
#include "arithmetic.h"

namespace {

// 2^((u + 1) / 2), plus half a float's last place
constexpr int kPower[] = {1821, 31794, 456428, 5267610, 45597995, 263136052, 759250126 + 32};
// log(1 + f) / f in u = 2f, for f from -0.293 to 0.415
constexpr int kLogarithm[] = {-79947,  270689,    -555475,  1189626,    -2786520,
                              6711553, -16778282, 44739233, -134217696, 536870912};
// sqrt(m) and its reciprocal in u = (m - 2.5) / 2, for m from 1 to 4, plus half a step of Q24
constexpr int kRoot[] = {1249549,  -1290016,  -606910,   -9685,         1907839,
                         -2216838, 2678160,   -4490579,  7633357,       -13588888,
                         27162013, -67909147, 339547011, 848867445 + 16};
constexpr int kInverseRoot[] = {-9320740,  10880639, 6964740,    -6568732,      -10810865, 12044678,
                                -6543512,  9577896,  -15256727,  20323201,      -27349371, 38011405,
                                -54328826, 81491769, -135818775, 339546977 + 16};
// tanh(x) / x in u = 2x^2 - 1
constexpr int kTangent[] = {-1482, 8771, -49086, 291376, -1731560, 10297636, -62214452, 462276547};
// tanh(x) in u = (x - 5) / 4, plus half a step of Q24
constexpr int kFarTangent[] = {-8530915,  11402873,  33797977,  -47621350, -53971173,     77247257,
                               56259659,  -77236398, -35803367, 49419313,  9143322,       -8728646,
                               -17883619, 22130952,  -19316279, 19488155,  -17774411,     13348287,
                               -8309298,  4156159,   -1559741,  389971,    536822167 + 16};
// erf(x) / x is the second of the first of u = x^2 / 8 - 1. One polynomial would need 16 steps.
// The 2 makes each result from 3.98 on round to 1.
constexpr int kErrorInner[] = {-1359560,   8888919,   -26225440, 57101422,
                               -144945287, 449405736, 172530290};
constexpr int kErrorOuter[] = {3758539,   -18230337,  42356167,     -72047409,
                               105916027, -163729849, 233476539 + 2};

constexpr unsigned kLog2e = 0xb8aa3b29; // Q31
constexpr int kNan = 0x7fc00000;

// Multiplies Q24 by Q31. The whole part gives an exponent field, and the rest the variable of
// kPower.
STEP void split_power(Fixed *__restrict rests, Halves *__restrict scales,
                      const Fixed *__restrict from, unsigned factor, int n) {
  const Unsigned high = every(factor >> 16), low = every(factor);
  const Wide bias = wide(126 * kUnit);
  EACH_PADDED(v) {
    const Fixed x = from[v];
    const Wide middle = aie::mac(carried(aie::mac(bias, x.high, high), x.high, low), x.low, high);
    const Wide whole = carried(middle, x.low, low);
    scales[v] = bf16_of(field(whole, 48));
    put(rests[v], aie::add(field(whole, 39), every(0x8000)), field(whole, 23));
  }
}
STEP void join_power(i8 *__restrict to, const Fixed *__restrict from,
                     const Halves *__restrict scales, int n) {
  EACH_PADDED(v) {
    const Unsigned exponent = aie::bit_and(bits_of(scales[v]), every(0xff80));
    write(to, v, joined(fixed(aie::add(bits_of(from[v].high), exponent), from[v].low)));
  }
}

// The arguments from which a power is infinite, subnormal, and zero.
struct Limits {
  float infinite, subnormal, zero;
};

// The exponent field has wrapped. A subnormal result is made 2^64 times too large, and aligned by
// a sum.
STEP void limit_power(i8 *__restrict to, const i8 *__restrict from, int step,
                      const Limits &__restrict limits, int n) {
  auto raw = [](float x) __aie_inline { return Register(__builtin_bit_cast(int, x)); };
  const Register anchor = raw(0x1p-62f);
  AT_LEAST(2 * kFewestVectors) for (int r = 0; r < 2 * padded(n); ++r) {
    const Register x = register_of(from, r, step), size = ((Register *)to)[r];
    const Register lifted = magnitude((Register)((RegisterBits)size + 64 * kUnit));
    Register value = x >= raw(limits.infinite) ? kInfinity : size;
    const Register tiny = flushed_sum(lifted, anchor) - anchor;
    value = (RegisterBits)x >= (RegisterBits)raw(limits.subnormal) ? tiny : value;
    value = (RegisterBits)x >= (RegisterBits)raw(limits.zero) ? 0 : value;
    ((Register *)to)[r] = is_nan(x) ? x : value;
  }
}

STEP Strip power(i8 *to, int n, Strip &x, i8 *work, unsigned factor, const Limits &limits) {
  measure(x, n);
  const Rounding down;
  const Work w(work, n);
  to_fixed(w.a, x.start, x.step, n, 24);
  split_power(w.b, w.scales, w.a, factor, n);
  evaluate(w.a, kPower, w.b, 23, n);
  join_power(to, w.a, w.scales, n);
  if (x.most > 132) limit_power(to, x.start, x.step, limits, n);
  const int spread = (3 << (larger(x.most - 127, 0) & 7)) + 1;
  return bounded(to, x.most <= 132, 127 - spread, 127 + spread);
}

// A positive float as a normal one, which is 2^126 times as large if it is subnormal.
INLINE Lanes made_normal(Lanes x) { return x < kUnit ? flushed_sum(x | kOne, kOne | kSign) : x; }
INLINE Lanes if_subnormal(Lanes x, int value) { return (x < kUnit) & value; }

// Sets the results for what is not a finite positive number. `zero` takes the sign of its argument.
STEP Strip with_special_cases(i8 *to, int n, const Strip &x, int zero, int infinity) {
  EACH_VECTOR(v) {
    const Lanes given = read(x, v);
    const Lanes special = magnitude(given) == 0 ? given | zero
                          : given == kInfinity  ? infinity
                                                : kNan;
    write(to, v, between(given, 1, kInfinity) ? read(to, v) : special);
  }
  return {to};
}

// The exponent field that leaves a mantissa between the roots of a half and of two.
INLINE Lanes nearest_exponent(Lanes normal) { return (normal - 0x3f3504f3) & -kUnit; }

// `unit` is the logarithm of two, in pieces that a bfloat16 holds. `factor` is that of e, in Q30.
STEP Strip logarithm(i8 *to, int n, Strip &x, i8 *work, int factor, const float (&unit)[4]) {
  const Rounding down;
  const Work w(work, n);
  EACH_VECTOR(v) {
    const Lanes normal = made_normal(read(x, v));
    write(to, v, flushed_sum(normal - nearest_exponent(normal), kOne | kSign));
  }
  unpack(w.c, w.scales, to, kVectorBytes, n);
  to_fixed(w.a, to, kVectorBytes, n, 32);
  evaluate(w.b, kLogarithm, w.a, 30, n);
  const Fixed factors = fixed(splat(factor));
  multiply_add(w.a, &factors, 0, w.b, 0, 30, n);
  multiply_add(w.b, w.a, 1, w.c, 1, 30, n);
  pack(to, w.b, w.scales, n);
  const Lanes anchor = splat(0x1.8p23f);
  const Halves units[] = {every_bf16(unit[0]), every_bf16(unit[1]), every_bf16(unit[2]),
                          every_bf16(unit[3])};
  EACH_VECTOR(v) {
    const Lanes given = read(x, v);
    const Lanes whole = (nearest_exponent(made_normal(given)) >> 23) + if_subnormal(given, -126);
    const Halves count = sums_of(flushed_sum(anchor + whole, anchor | kSign)).to_vector<bfloat16>();
    const Sums small =
        aie::mac(aie::mac(aie::mul(count, units[3]), count, units[2]), count, units[1]);
    write(to, v, lanes_of(aie::mac(aie::add(small, sums_of(read(to, v))), count, units[0])));
  }
  return with_special_cases(to, n, x, kInfinity | kSign, kInfinity);
}

// Leaves the exponent fields of the roots in `to`, mantissas from 1 to 4 in Q23 in `w.c`, and the
// polynomial at those in `w.b`.
STEP void roots(i8 *to, int n, const Strip &x, const Work &w, Polynomial p) {
  const Rounding down;
  i8 *const mantissas = (i8 *)w.c;
  EACH_VECTOR(v) {
    const Lanes given = read(x, v), normal = made_normal(given);
    write(mantissas, v, normal);
    write(to, v, (((normal - kOne) >> 1) & -kUnit) + kOne + if_subnormal(given, -63 * kUnit));
  }
  EACH_VECTOR(v) {
    const Lanes normal = read(mantissas, v), mantissa = (normal & (kUnit - 1)) | kUnit;
    const Lanes even = mantissa + (((normal & kUnit) == 0) & mantissa);
    write(mantissas, v, even);
    w.a[v] = fixed((Lanes)((Bits)even * 128 - 0xa0000000));
  }
  evaluate(w.b, p, w.a, 24, n);
}

// As `unpack`, but a size from 2^`exponent` on becomes one less than 0.4% below that.
STEP void unpack_within(Fixed *__restrict to, Halves *__restrict scales, const i8 *__restrict from,
                        int step, int exponent, int n) {
  const Unsigned limit = every(((127 + exponent) << 7) - 1);
  const Unsigned negative_limit = aie::bit_or(limit, every(0x8000)), shift = every(1 << 7);
  EACH_PADDED(v) {
    const Fixed x = fixed(read(from, v, step));
    const Unsigned top =
        aie::min(bits_of(aie::min(x.high, limit.cast_to<int16>())), negative_limit);
    const Unsigned scale = aie::bit_and(top, every(0xff80));
    const Wide high = aie::mac(aie::msc(wide(1 << 14), scale, shift), top, shift);
    to[v] = fields(carried(high, x.low, shift), 0);
    scales[v] = bf16_of(scale);
  }
}

// Sizes below 2^`exponent` as fractions of that, in Q31. Those below 2^-16 of it become zero.
STEP void fractions(Fixed *__restrict to, const Fixed *__restrict mantissas,
                    const Halves *__restrict scales, int exponent, int n) {
  const Halves unit = bf16_of(every((127 + 16 - exponent) << 7));
  const Sums anchor = sums_of(splat(0x1p23f));
  EACH_PADDED(v) {
    const Halves scale = bf16_of(aie::bit_and(bits_of(scales[v]), every(0x7fff)));
    const Unsigned power = fixed(lanes_of(aie::mac(anchor, scale, unit))).low;
    const Fixed m = mantissas[v];
    to[v] = fields(carried(product(m.high, power), m.low, power), 15);
  }
}

// x times a polynomial in 2 (x / limit)^2 - 1, for ordinary x within the limit, which is
// 2^`exponent`. An `inner` polynomial is applied first.
INLINE void odd_function(i8 *to, int n, const i8 *from, int step, const Work &w, int exponent,
                         const Polynomial *inner, Polynomial outer) {
  unpack_within(w.c, w.scales, from, step, exponent, n);
  fractions(w.a, w.c, w.scales, exponent, n);
  Fixed *u = w.b, *other = w.a;
  multiply_add(u, other, 1, other, 1 - (1 << 29), 30, n);
  if (inner) evaluate(other, *inner, u, 31, n), std::swap(u, other);
  evaluate(other, outer, u, 30, n);
  multiply_add(u, other, 1, w.c, 1, 30, n);
  pack(to, u, w.scales, n);
}

STEP void magnitudes(i8 *__restrict to, const i8 *__restrict from, int step, int n) {
  EACH_PADDED(v) write(to, v, magnitude(read(from, v, step)));
}

// `to` has the results below 1, and `far` those from 1 to 9, in Q24. A tiny number is its own.
STEP void choose_tangents(i8 *__restrict to, const Fixed *__restrict far, const i8 *__restrict from,
                          int step, int n) {
  EACH_PADDED(v) {
    const Lanes x = read(from, v, step), size = magnitude(x);
    const Lanes large = size < splat(9.f) ? joined(far[v]) + 125 * kUnit : kOne;
    const Lanes value = size < kOne ? read(to, v) : large | (x & kSign);
    write(to, v, between(size, kLeast * kUnit, kInfinity + 1) ? value : x);
  }
}

} // namespace

Strip exponential(i8 *to, int n, Strip &x, i8 *work) {
  static constexpr Limits limits = {0x1.62e43p6f, -0x1.5d58ap6f, -104.5f};
  return power(to, n, x, work, kLog2e, limits);
}
Strip power_of_two(i8 *to, int n, Strip &x, i8 *work) {
  static constexpr Limits limits = {128, -126, -151};
  return power(to, n, x, work, 1u << 31, limits);
}

Strip logarithm(i8 *to, int n, Strip &x, i8 *work) {
  static constexpr float unit[] = {0x1.62p-1f, 0x1.c8p-10f, 0x1.8p-20f, -0x1.06p-29f};
  return logarithm(to, n, x, work, 1 << 30, unit);
}
Strip binary_logarithm(i8 *to, int n, Strip &x, i8 *work) {
  static constexpr float unit[] = {1, 0, 0, 0};
  return logarithm(to, n, x, work, kLog2e / 2 + 1, unit);
}

// The root is within one place of Q24, and the sign of the remainder decides which way it rounds.
Strip square_root(i8 *to, int n, Strip &x, i8 *work) {
  const Work w(work, n);
  roots(to, n, x, w, kRoot);
  EACH_VECTOR(v) {
    const Bits root = (Bits)joined(w.b[v]);
    const Lanes rest = (Lanes)((Bits)read((i8 *)w.c, v) * (1 << 25) - root * root);
    write(to, v, read(to, v) - kUnit + (((Lanes)root - (rest > 0)) >> 1));
  }
  return with_special_cases(to, n, x, 0, kInfinity);
}
Strip inverse_square_root(i8 *to, int n, Strip &x, i8 *work) {
  const Work w(work, n);
  roots(to, n, x, w, kInverseRoot);
  EACH_VECTOR(v) write(to, v, 252 * kUnit - read(to, v) + joined(w.b[v]));
  return with_special_cases(to, n, x, kInfinity, 0);
}

Strip error_function(i8 *to, int n, Strip &x, i8 *work) {
  const Polynomial inner = kErrorInner;
  measure(x, n);
  const Rounding down;
  odd_function(to, n, x.start, x.step, Work(work, n), 2, &inner, kErrorOuter);
  if (x.least >= kLeast && x.most < 255) return {to, kVectorBytes, smaller(x.least, 127) - 1, 127};
  EACH_VECTOR(v) {
    const Lanes size = magnitude(read(x, v));
    const Lanes wrong = between(size, 1, kLeast * kUnit) | (size > kInfinity);
    redo(to + v * kVectorBytes, flags(wrong), place(x, v), to, to,
         [](float x, float, float) { return x * 1.12837917f; });
  }
  return {to};
}

// A second polynomial is far less code than a power and a quotient would be.
Strip hyperbolic_tangent(i8 *to, int n, Strip &x, i8 *work) {
  const Rounding down;
  const Work w(work, n);
  odd_function(to, n, x.start, x.step, w, 0, nullptr, kTangent);
  magnitudes((i8 *)w.c, x.start, x.step, n);
  to_fixed(w.a, (i8 *)w.c, kVectorBytes, n, 29);
  const Fixed one = fixed(splat(1 << 30));
  multiply_add(w.b, &one, 0, w.a, -5 * (1 << 27), 30, n); // Less 5, which undoes the wrapping.
  evaluate(w.a, kFarTangent, w.b, 24, n);
  choose_tangents(to, w.a, x.start, x.step, n);
  return {to, kVectorBytes, -1, 127};
}
