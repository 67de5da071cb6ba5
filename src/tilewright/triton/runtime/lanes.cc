// Vectors of float32. The core's adder takes subnormal numbers for zero, and its multiplier has no
// floats, so most of this is fixed point. The scalar unit does the rare lanes that it cannot.
//
// Qn is a number that counts steps of 2^-n. The core must round to nearest, with ties to even.
#include <aie_api/aie.hpp>

#include "lanes.h"

namespace {

using Integers = aie::vector<int32, kLanes>;
using Floats = aie::vector<float, kLanes>;
using Halves = aie::vector<bfloat16, kLanes>;

constexpr int kUnit = 1 << 23; // Of the exponent. As a float it is the least normal one.
constexpr int kLn2 = 1488522236, kLog2e = 1549082005; // Q31 and Q30

// Polynomials through Chebyshev's nodes, in Q30, with the highest power first.
// (e^r - 1) / r, for r within 0.352 of zero
constexpr int kExponential[] = {1496265, 8987521, 44739012, 178955126, 536870914, 1073741837};
// erf(x) / x in x^2 / 8 - 1, for x up to 4
constexpr int kErrorFunction[] = {100973,     -264594,   186004,     -349524,   1514140,
                                  -3124280,   5127059,   -9002299,   15441523,  -24226362,
                                  35490702,   -49117582, 64304067,   -80241249, 96861113,
                                  -115653046, 141385081, -189597290, 379601016};
// tanh(x) / x in x^2, for x up to 1
constexpr int kTangent[] = {-378309,   2446679,   -8495966,   23044014,
                            -57842157, 143152756, -357913341, 1073741819};

template <class V> INLINE Lanes lanes_of(const V &v) { return (Lanes)v.to_native(); }
INLINE Lanes sum(Lanes a, Lanes b) { return lanes_of(aie::add(Floats(a), Floats(b))); }
INLINE auto product(Lanes a, Lanes b) { return aie::mul(Integers(a), Integers(b)); }
INLINE Lanes rounded(const aie::accum<acc64, kLanes> &wide, int shift) {
  return lanes_of(wide.to_vector<int32>(shift));
}
INLINE Lanes rounded(Lanes x, int shift) {
  return rounded(aie::accum<acc64, kLanes>(Integers(x)), shift);
}
INLINE Lanes scaled(Lanes a, Lanes b, int shift) { return rounded(product(a, b), shift); }

INLINE Lanes mantissa(Lanes x) { return (x & (kUnit - 1)) | kUnit; }
INLINE Lanes between(Lanes x, unsigned low, unsigned high) { return (Bits)x - low < high - low; }
INLINE unsigned flags(Lanes truth) {
  return __builtin_bit_cast(unsigned, __builtin_convertvector(truth, Vector<bool>));
}

// Rounds a number to 24 bits, if it has one or two more than `shift` + 23. The upper case carries
// into the exponent.
template <class Wide> INLINE Lanes normalised(const Wide &wide, int shift) {
  return least(rounded(wide, shift), rounded(wide, shift + 1) + kUnit);
}

using Function = float (*)(float, float);
float add_one(float a, float b) { return a + b; }
float multiply_one(float a, float b) { return a * b; }
float divide_one(float a, float b) { return a / b; }

__attribute__((noinline)) Lanes mend(Lanes result, Lanes a, Lanes b, unsigned wrong, Function one) {
  ROLLED for (int lane = 0; wrong; ++lane, wrong >>= 1) if (wrong & 1) result[lane] =
      __builtin_bit_cast(int, one(real(a)[lane], real(b)[lane]));
  return result;
}
INLINE Lanes mended(Lanes result, Lanes a, Lanes b, unsigned wrong, Function one) {
  return wrong ? mend(result, a, b, wrong, one) : result;
}

// Zeros and infinities are too common for the scalar unit: masks and padding make them.
__attribute__((noinline)) Lanes mend_product(Lanes result, Lanes a, Lanes b, unsigned wrong) {
  const Lanes small = least(magnitude(a), magnitude(b)), large = most(magnitude(a), magnitude(b));
  const Lanes is_zero = (small == 0) & (large < kInfinity);
  const Lanes is_plain = is_zero | ((small != 0) & (large == kInfinity));
  result = is_plain ? ((a ^ b) & kSign) | (~is_zero & kInfinity) : result;
  return mended(result, a, b, wrong & ~flags(is_plain), multiply_one);
}
__attribute__((noinline)) Lanes mend_quotient(Lanes result, Lanes a, Lanes b, unsigned wrong) {
  const Lanes x = magnitude(a), y = magnitude(b);
  const Lanes is_zero = ((x == 0) | (y == kInfinity)) & (x < y) & (y <= kInfinity);
  return mended(is_zero ? (a ^ b) & kSign : result, a, b, wrong & ~flags(is_zero), divide_one);
}

// The lanes where a factor or a divisor is not normal, or where the result may not be.
INLINE unsigned out_of_range(Lanes a, Lanes b, Lanes scale) {
  const Lanes x = a & kInfinity, y = b & kInfinity;
  return flags(~between(scale, 0, 252 * kUnit) | (least(x, y) == 0) | (most(x, y) == kInfinity));
}

// A float below 2^14 is `high` in Q8 plus `low` in Q31. Adding a large float aligns its bits.
struct Fixed {
  Lanes high, low;

  __attribute__((always_inline)) explicit Fixed(Lanes x) {
    const Lanes coarse = splat(0x1.8p15f), fine = splat(0x1.8p-8f), aligned = sum(x, coarse);
    high = aligned - coarse;
    low = sum(sum(x, sum(coarse, aligned ^ kSign)), fine) - fine;
  }
};
INLINE Lanes in_q28(Lanes x) {
  const Fixed parts(x);
  return parts.high * (1 << 20) + rounded(parts.low, 3);
}
INLINE Lanes within(Lanes x, float limit) {
  return least(magnitude(x), splat(limit)) | (x & kSign);
}

__attribute__((noinline)) Lanes polynomial(Lanes x, int shift, const int *terms, int count) {
  Lanes total = terms[0];
  ROLLED for (int n = 1; n < count; ++n) total = scaled(total, x, shift) + terms[n];
  return total;
}

// 2^n * e^r, for r in Q31. A subnormal result is made 2^64 times too large, and aligned by a sum.
__attribute__((noinline)) Lanes power(Lanes n, Lanes r) {
  const Lanes rise = scaled(polynomial(r, 31, kExponential, std::size(kExponential)), r, 31);
  const Lanes size = (n + 125) * kUnit + normalised(rise + (1 << 30), 6), anchor = splat(0x1p-62f);
  const Lanes tiny = sum(size + 64 * kUnit, anchor) - anchor;
  return (n < 0) & (size < kUnit) ? tiny : (Lanes)least((Bits)size, Bits(kInfinity));
}

INLINE Lanes times_q30(Lanes x, Lanes factor) {
  return multiply(x, lanes_of(aie::to_float(Integers(factor), 30)));
}

template <int Run> INLINE Lanes runs(const aie::vector<int32, 2 * kLanes> &both, bool upper) {
  return upper ? lanes_of(aie::filter_odd(both, Run)) : lanes_of(aie::filter_even(both, Run));
}

} // namespace

// As for one element. The last bit of 0.5f is worth as much as that of a subnormal float16.
Lanes unpack_f16(Lanes x) {
  const Lanes size = x & 0x7fff,
              normal = size * (1 << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
  return (size < 0x400 ? sum(size + splat(0.5f), splat(-0.5f)) : normal) | (x & kSign);
}
Lanes pack_f16(Lanes x) {
  const Lanes size = magnitude(x), steps = sum(size, splat(0.5f)) - splat(0.5f);
  const Lanes normal = least(rounded(size - 0x38000000, 13), splat(0x7c00));
  const Lanes packed = size < 0x38800000 ? steps : size > kInfinity ? 0x7e00 : normal;
  return x < 0 ? packed - 0x8000 : packed;
}

// Beside a number of at least 2^-100, a subnormal one is lost in the rounding, and none results.
Lanes add(Lanes a, Lanes b) {
  const Lanes large = most(magnitude(a), magnitude(b));
  return mended(sum(a, b), a, b, flags(between(large, 1, 27 * kUnit)), add_one);
}

Lanes multiply(Lanes a, Lanes b) {
  const Lanes scale = (a & kInfinity) + (b & kInfinity) - 128 * kUnit;
  const unsigned wrong = out_of_range(a, b, scale);
  const Lanes size = scale + normalised(product(mantissa(a), mantissa(b)), 23);
  const Lanes result = size | ((a ^ b) & kSign);
  return wrong ? mend_product(result, a, b, wrong) : result;
}

// The product of two bfloat16 is a float, unless it is too small.
Lanes multiply_bf16(Lanes a, Lanes b) {
  auto halves = [](Lanes x) { return aie::filter_odd(Floats(x).cast_to<bfloat16>()); };
  const Lanes result = lanes_of(aie::mul(halves(a), halves(b)).to_vector<float>());
  const Lanes small = least(magnitude(a), magnitude(b));
  const Lanes wrong = (small != 0) & (least(small, magnitude(result)) < kUnit);
  return mended(result, a, b, flags(wrong), multiply_one);
}

// Newton's steps give the divisor's reciprocal in Q29, and the remainder decides the last bit.
Lanes divide(Lanes a, Lanes b) {
  const Lanes divisor = mantissa(b), fraction = divisor * (1 << 7);
  Lanes inverse = 1515870810 - scaled(fraction, 1010580540, 31); // 48/17 and 32/17
  LOOP(step, 3, 1)
  inverse = scaled(inverse, (2 << 29) - scaled(fraction, inverse, 31), 29);
  const Lanes is_less = mantissa(a) < divisor, dividend = mantissa(a) + (is_less & mantissa(a));
  const Lanes guess = scaled(dividend, inverse, 30), rest = dividend * kUnit - guess * divisor;
  const Lanes scale = (a & kInfinity) - (b & kInfinity) + 126 * kUnit - (is_less & kUnit);
  const Lanes size = scale + guess - (rest + rest > divisor) + (rest + rest < -divisor);
  const Lanes result = size | ((a ^ b) & kSign);
  const unsigned wrong = out_of_range(a, b, scale);
  return wrong ? mend_quotient(result, a, b, wrong) : result;
}

Lanes to_float(Lanes integers) { return lanes_of(aie::to_float(Integers(integers))); }

// The whole part of x overflows Q31, and so does what is taken from it.
Lanes exponential(Lanes x) {
  const Fixed parts(within(x, 110));
  const Lanes n = scaled(parts.high, kLog2e, 38);
  const Lanes value = power(n, parts.high * (1 << 23) + parts.low - n * kLn2);
  return is_nan(x) ? x : value;
}
Lanes power_of_two(Lanes x) {
  const Fixed parts(within(x, 160));
  const Lanes n = rounded(parts.high, 8), rest = (parts.high - n * 256) * (1 << 23) + parts.low;
  const Lanes value = power(n, scaled(rest, kLn2, 31));
  return is_nan(x) ? x : value;
}

Lanes error_function(Lanes x) {
  const Lanes size = least(magnitude(x), splat(4.f)), fixed = in_q28(size);
  const Lanes place = scaled(fixed, fixed, 29) - (1 << 30);
  const Lanes value =
      times_q30(size, polynomial(place, 30, kErrorFunction, std::size(kErrorFunction)));
  return is_nan(x) ? x : least(value, splat(1.f)) | (x & kSign);
}

Lanes hyperbolic_tangent(Lanes x) {
  const Lanes one = splat(1.f), near = least(magnitude(x), one), fixed = in_q28(near);
  Lanes value =
      times_q30(near, polynomial(scaled(fixed, fixed, 26), 30, kTangent, std::size(kTangent)));
  if (flags(magnitude(x) > one)) {
    const Lanes twice = least(most(magnitude(x), one), splat(10.f)) + kUnit;
    const Lanes far = sum(divide(splat(-2.f), sum(exponential(twice), one)), one);
    value = magnitude(x) > one ? far : value;
  }
  return is_nan(x) ? x : value | (x & kSign);
}

Lanes short_runs(const i32 *from, int run, bool upper, int count) {
  const auto both = aie::load_v<2 * kLanes>((const int32 *)from);
  const Lanes half = run == 1   ? runs<1>(both, upper)
                     : run == 2 ? runs<2>(both, upper)
                     : run == 4 ? runs<4>(both, upper)
                     : run == 8 ? runs<8>(both, upper)
                                : runs<16>(both, upper);
  return first_lanes(half, count);
}
