// Sums, products and quotients of strips, rounded as IEEE 754 says.
//
// The vector units take subnormal numbers for zero, and the steps of fixed.h know no infinity. So
// unless the bounds on the exponents rule such lanes out, a last loop finds them and does them
// again.
#pragma once

#include "fixed.h"

namespace {

// The exponent fields of ordinary numbers. Their pieces are normal too, and so are their anchors.
constexpr int kLeast = 27, kMost = 227;

struct Sizes {
  Unsigned least = every(0x7fff), most = every(0);

  __aie_inline void include(const Halves &x) {
    const Unsigned size = aie::bit_and(bits_of(x), every(0x7fff));
    least = aie::min(least, aie::sub(size, every(1))), most = aie::max(most, size);
  }
  __aie_inline void bound(Strip &x) const {
    x.least = aie::reduce_min(least) >> 7, x.most = aie::reduce_max(most) >> 7;
  }
};

// Rounding away from zero keeps a subnormal number apart from zero.
STEP void measure_anew(Strip &x, int n) {
  const Rounding away(rnd_sym_ceil);
  const i8 *const from = x.start;
  Sizes sizes;
  EACH_PADDED(v) sizes.include(sums_of(read(from, v & (n - 1))).to_vector<bfloat16>());
  sizes.bound(x);
}
INLINE void measure(Strip &x, int n) {
  if (x.least < 0) measure_anew(x, n);
}
INLINE void measure(Strip &a, Strip &b, int n) {
  if ((a.least | b.least) < 0) measure(a, n), measure(b, n);
}
INLINE Strip bounded(const i8 *start, bool is_known, int least, int most) {
  return {start, kVectorBytes, is_known ? least : -1, is_known ? most : 255};
}
INLINE Register is_ordinary(Register size) {
  return between(size, kLeast * kUnit, (kMost + 1) * kUnit);
}

INLINE void sum(i8 *__restrict to, const i8 *__restrict a, int a_step, const i8 *__restrict b,
                int b_step, bool subtracts, int n) {
  EACH_PADDED(v) {
    const Sums x = sums_of(read(a, v, a_step)), y = sums_of(read(b, v, b_step));
    write(to, v, lanes_of(added(x, y, subtracts)));
  }
}

// A sum is a multiple of its terms' last places. Beside an ordinary number it is not much smaller.
STEP Strip sum(i8 *to, int n, Strip &a, Strip &b, bool subtracts) {
  sum(to, a.start, a.step, b.start, b.step, subtracts, n);
  auto anchor = [](const Strip &x) __aie_inline { return x.step ? 0 : smaller(x.least, x.most); };
  int least = larger(anchor(a), anchor(b));
  if (least < kLeast) measure(a, b, n), least = smaller(a.least, b.least);
  if (least < kLeast) mend_sums(to, a.start, a.step, b.start, b.step, subtracts * kSign, n);
  const int most = larger(a.most, b.most) + 1;
  return bounded(to, (least >= kLeast) & (most <= kMost), least - 24, most);
}

// Mends products, or quotients, which it takes for products with a rough reciprocal. Zeros and
// infinities are too common for the scalar unit: masks and padding make them.
STEP void mend_products(i8 *to, const Strip &a, const Strip &b, bool divides, Function one, int n) {
  EACH_REGISTER(r, n) {
    const Register &x = register_of(a.start, r, a.step), &y = register_of(b.start, r, b.step);
    const Register factor = divides ? kInfinity - magnitude(y) : magnitude(y);
    const Register small = least(magnitude(x), factor), large = most(magnitude(x), factor);
    const Register is_zero = (small == 0) & (large < kInfinity);
    const Register is_plain = is_zero | ((small > 0) & (large == kInfinity));
    const Register scale = (Register)((RegisterBits)small + (RegisterBits)large - kOne);
    const Register is_right = is_ordinary(small) & is_ordinary(large) & is_ordinary(scale);
    Register &result = ((Register *)to)[r];
    result = is_plain ? ((x ^ y) & kSign) | (~is_zero & kInfinity) : result;
    redo((i8 *)&result, flags(~(is_plain | is_right)), (const i8 *)&x, (const i8 *)&y, to, one);
  }
}

enum class Kind { product, quotient, quotient_by_zero };

STEP Strip checked(i8 *to, Strip &a, Strip &b, Kind kind, Function one, int n) {
  measure(a, b, n);
  const bool divides = kind != Kind::product;
  const int least = a.least + (divides ? 253 - b.most : b.least) - 127;
  const int most = a.most + (divides ? 254 - b.least : b.most) - 126;
  const bool is_right = (smaller(least, smaller(a.least, b.least)) >= kLeast) &
                        (larger(most, larger(a.most, b.most)) <= kMost) &
                        (kind != Kind::quotient_by_zero);
  const Strip result = bounded(to, is_right, least, most);
  if (!is_right) mend_products(to, a, b, divides, one, n);
  return result;
}
float multiply_one(float a, float b, float) { return a * b; }
float multiply_one_in_bf16(float a, float b, float) { return narrow_bf16(a * b); }

// A float is the sum of three bfloat16, the largest first.
struct Pieces {
  Halves of[3];

  __aie_inline explicit Pieces(Lanes x) {
    const Sums whole = sums_of(x);
    of[0] = whole.to_vector<bfloat16>();
    const Sums rest = aie::sub(whole, of[0]);
    of[1] = rest.to_vector<bfloat16>();
    of[2] = aie::sub(rest, of[1]).to_vector<bfloat16>();
  }
};

// The two small products add up exactly, so only the last sum rounds. It keeps a zero's sign.
template <bool IsUniform>
STEP void multiply_pieces(i8 *__restrict to, const i8 *__restrict a, int a_step,
                          const i8 *__restrict b, int b_step, int n) {
  EACH_PADDED(v) {
    const Halves x = sums_of(read(a, v, a_step)).to_vector<bfloat16>();
    const Pieces y(read(b, v, IsUniform ? 0 : b_step));
    const Sums rest = aie::msc(aie::msc(aie::zeros<accfloat, kLanes>(), x, y.of[1]), x, y.of[2]);
    write(to, v, lanes_of(times_less(x, y.of[0], rest)));
  }
}

template <bool Narrows>
STEP void multiply_halves(i8 *__restrict to, const i8 *__restrict a, int a_step,
                          const i8 *__restrict b, int b_step, int n) {
  auto half = [](Lanes x) __aie_inline { return bf16_of(bits_of(fixed(x).high)); };
  EACH_PADDED(v) {
    const Sums exact = times(half(read(a, v, a_step)), half(read(b, v, b_step)));
    write(to, v, lanes_of(Narrows ? Sums(exact.to_vector<bfloat16>()) : exact));
  }
}

// The last bit says whether any below it is set, which is all that rounding needs of those.
STEP void multiply_mantissas(Fixed *__restrict to, Halves *__restrict scales,
                             const Fixed *__restrict a, const Fixed *__restrict b,
                             const Halves *__restrict other_scales, int n) {
  EACH_PADDED(v) {
    const Fixed x = a[v], y = b[v];
    const Wide middle = aie::mac(carried(product(x.high, y.high), x.high, y.low), x.low, y.high);
    const Wide whole = carried(middle, x.low, y.low);
    const Unsigned sticky = aie::min(field(whole, 14), every(1));
    to[v] = fixed(field(whole, 46), aie::bit_or(field(whole, 30), sticky));
    scales[v] = times(scales[v], other_scales[v]).to_vector<bfloat16>();
  }
}

// A first step of Newton's towards each reciprocal, in Q16, from the line 1.464 - x / 2. The field
// of -x * y wraps to 2 - x * y.
STEP void guess_reciprocals(Fixed *__restrict to, const Fixed *__restrict from, int n) {
  EACH_PADDED(v) {
    const Unsigned x = bits_of(from[v].high), y = aie::sub(every(47972), x);
    to[v].low = field(product(y, field(aie::negmul<acc64>(x, y), 14)), 14);
  }
}
INLINE Wide negated_product(const Fixed &x, const Unsigned &y) {
  return carried<true>(aie::negmul<acc64>(x.high, y), x.low, y);
}
// The second step. It also divides the scales, and tells whether a divisor is zero.
STEP bool improve_reciprocals(Fixed *__restrict guesses, Halves *__restrict scales,
                              const Fixed *__restrict from, const Halves *__restrict divisors,
                              int n) {
  Unsigned least = every(1);
  EACH_PADDED(v) {
    const Unsigned y = guesses[v].low, scale = bits_of(divisors[v]);
    guesses[v].low = field(product(y, field(negated_product(from[v], y), 31)), 15);
    scales[v] = times(scales[v], bf16_of(aie::sub(every(0x7f00), scale))).to_vector<bfloat16>();
    least = aie::min(least, aie::bit_and(scale, every(0x7fff)));
  }
  return !aie::eq(least, every(0)).empty();
}
// The third gives Q31. Every step errs downwards, and this one by less than 2^-26.
STEP void finish_reciprocals(Fixed *__restrict guesses, const Fixed *__restrict from, int n) {
  EACH_PADDED(v) {
    const Unsigned y = guesses[v].low, error = field(negated_product(from[v], y), 17);
    guesses[v] = fields(carried(product(y, every(1 << 13)), y, error), 14);
  }
}

// Each quotient, cut to 25 places, is within one of those of the true one. The sign of the
// remainder puts it just above or below that, where it rounds as the true one does. If its low half
// is zero it is a float already, and need not borrow.
STEP void settle_quotients(Fixed *__restrict quotients, const Fixed *__restrict a,
                           const Fixed *__restrict b, int n) {
  const Unsigned one = every(1 << 14);
  EACH_PADDED(v) {
    const Unsigned high = bits_of(quotients[v].high);
    const Unsigned low = aie::bit_and(quotients[v].low, every(-32));
    Wide rest = carried(aie::msc(product(a[v].high, one), high, b[v].high), a[v].low, one);
    rest = carried<true>(aie::msc(aie::msc(rest, high, b[v].low), low, b[v].high), low, b[v].low);
    const Unsigned below = field(rest, 48); // All ones, or zero.
    quotients[v].low = aie::bit_or(aie::add(aie::max(low, every(1)), below), every(1));
  }
}

// Reciprocals in bfloat16: a step of Newton's, from the divisors' bits taken from a constant. It
// keeps two pieces of each divisor, and tells whether one is zero.
STEP bool rough_reciprocals(Halves *__restrict to, Fixed *__restrict pieces,
                            const i8 *__restrict from, int step, int n) {
  Unsigned least = every(1);
  EACH_PADDED(v) {
    const Pieces x(read(from, v, step));
    const Halves y = bf16_of(aie::sub(every(0x7ef3), bits_of(x.of[0])));
    const Halves error = aie::msc(sums_of(kOne), x.of[0], y).to_vector<bfloat16>();
    pieces[v] = fixed(bits_of(x.of[0]), bits_of(x.of[1]));
    to[v] = aie::mac(Sums(y), y, error).to_vector<bfloat16>();
    least = aie::min(least, aie::bit_and(bits_of(x.of[0]), every(0x7fff)));
  }
  return !aie::eq(least, every(0)).empty();
}
// What each reciprocal y lacks: y * (1 - x * y).
STEP void rough_corrections(Halves *__restrict to, const Halves *__restrict reciprocals,
                            const Fixed *__restrict pieces, int n) {
  EACH_PADDED(v) {
    const Halves y = reciprocals[v];
    const Sums rest = aie::msc(sums_of(kOne), bf16_of(bits_of(pieces[v].high)), y);
    const Halves error = aie::msc(rest, bf16_of(pieces[v].low), y).to_vector<bfloat16>();
    to[v] = aie::mul(y, error).to_vector<bfloat16>();
  }
}
STEP void rough_products(i8 *__restrict to, const i8 *__restrict from, int step,
                         const Halves *__restrict large, const Halves *__restrict small, int n) {
  EACH_PADDED(v) {
    const Pieces x(read(from, v, step));
    const Sums rest = aie::msc(aie::zeros<accfloat, kLanes>(), x.of[0], small[v]);
    write(to, v, lanes_of(times_less(x.of[0], large[v], aie::msc(rest, x.of[1], large[v]))));
  }
}

// What the rounding of a + b has lost.
INLINE Sums sum_error(const Sums &a, const Sums &b, const Sums &sum) {
  const Sums of_b = aie::sub(sum, a);
  return aie::add(aie::sub(a, aie::sub(sum, of_b)), aie::sub(b, of_b));
}

// In this order, every sum that leads to the product's error is exact. The two errors are then
// added and rounded to odd, after which the last sum rounds rightly (Boldo and Melquiond).
STEP Lanes fused(Lanes a, Lanes b, Lanes c, Lanes nearest) {
  const Pieces x(a), y(b);
  const Sums product = sums_of(nearest), total = aie::add(sums_of(c), product);
  Sums lost = aie::sub(aie::mul(x.of[0], y.of[0]), product);
  lost = aie::mac(aie::mac(lost, x.of[0], y.of[1]), x.of[1], y.of[0]);
  lost = aie::mac(aie::mac(lost, x.of[0], y.of[2]), x.of[2], y.of[0]);
  lost = aie::mac(aie::mac(lost, x.of[1], y.of[1]), x.of[1], y.of[2]);
  lost = aie::mac(aie::mac(lost, x.of[2], y.of[1]), x.of[2], y.of[2]);
  const Sums other = sum_error(sums_of(c), product, total), both = aie::add(other, lost);
  const Lanes even = lanes_of(both), rest = lanes_of(sum_error(other, lost, both));
  const Lanes odd = magnitude(rest) == 0 ? even : (even + ((even ^ rest) < 0)) | 1;
  return magnitude(odd) == 0 ? lanes_of(total) : lanes_of(aie::add(total, sums_of(odd)));
}

} // namespace

Strip widened(i8 *__restrict to, int n, const bf16 *__restrict from) {
  Sizes sizes;
  AT_LEAST(kFewestVectors) for (int v = 0; v < n; ++v, from += kLanes) {
    const Halves x = bf16_of(aie::load_v<kLanes>(from));
    write(to, v, lanes_of(aie::accum<acc32, kLanes>(bits_of(x), 16).cast_to<accfloat>()));
    sizes.include(x);
  }
  Strip result{to};
  sizes.bound(result);
  return result;
}

Strip add(i8 *to, int n, Strip &a, Strip &b) { return sum(to, n, a, b, false); }
Strip subtract(i8 *to, int n, Strip &a, Strip &b) { return sum(to, n, a, b, true); }

Strip multiply_bf16(i8 *to, int n, Strip &a, Strip &b) {
  multiply_halves<false>(to, a.start, a.step, b.start, b.step, n);
  return checked(to, a, b, Kind::product, multiply_one, n);
}
Strip multiply_in_bf16(i8 *to, int n, Strip &a, Strip &b) {
  multiply_halves<true>(to, a.start, a.step, b.start, b.step, n);
  return checked(to, a, b, Kind::product, multiply_one_in_bf16, n);
}
Strip scale_bf16(i8 *to, int n, Strip &a, Strip &b) {
  multiply_pieces<true>(to, a.start, a.step, b.start, b.step, n);
  return checked(to, a, b, Kind::product, multiply_one, n);
}
Strip multiply_by_bf16(i8 *to, int n, Strip &a, Strip &b) {
  multiply_pieces<false>(to, a.start, a.step, b.start, b.step, n);
  return checked(to, a, b, Kind::product, multiply_one, n);
}

Strip multiply(i8 *to, int n, Strip &a, Strip &b, i8 *work) {
  const Rounding down;
  const Work w(work, n);
  unpack(w.a, w.scales, a.start, a.step, n);
  unpack(w.b, w.other_scales, b.start, b.step, n);
  multiply_mantissas(w.c, w.scales, w.a, w.b, w.other_scales, n);
  pack(to, w.c, w.scales, n);
  return checked(to, a, b, Kind::product, multiply_one, n);
}

Strip multiply_add(i8 *to, int n, Strip &a, Strip &b, Strip &c, i8 *work) {
  multiply(to, n, a, b, work);
  auto is_extreme = [](Lanes x, float limit) __aie_inline {
    const int most = __builtin_bit_cast(int, limit);
    return (magnitude(x) != 0) & ~between(magnitude(x), 2 * kOne - most, most);
  };
  EACH_VECTOR(v) {
    const Lanes x = read(a, v), y = read(b, v), z = read(c, v);
    write(to, v, fused(x, y, z, read(to, v)));
    const Lanes wrong = is_extreme(x, 0x1p38f) | is_extreme(y, 0x1p38f) | is_extreme(z, 0x1p100f);
    redo(to + v * kVectorBytes, flags(wrong), place(a, v), place(b, v), place(c, v),
         multiply_add_one);
  }
  return {to};
}

Strip divide(i8 *to, int n, Strip &a, Strip &b, i8 *work) {
  const Rounding down;
  const Work w(work, n);
  Fixed *const reciprocals = (Fixed *)to;
  unpack(w.a, w.scales, a.start, a.step, n);
  unpack(w.b, w.other_scales, b.start, b.step, n);
  guess_reciprocals(reciprocals, w.b, n);
  const bool has_zero = improve_reciprocals(reciprocals, w.scales, w.b, w.other_scales, n);
  finish_reciprocals(reciprocals, w.b, n);
  multiply_add(w.c, w.a, 1, reciprocals, 16, 31, n); // The term makes the cut round up.
  settle_quotients(w.c, w.a, w.b, n);
  pack(to, w.c, w.scales, n);
  return checked(to, a, b, has_zero ? Kind::quotient_by_zero : Kind::quotient, divide_one, n);
}

Strip divide_roughly(i8 *to, int n, Strip &a, Strip &b, i8 *work) {
  const Work w(work, n);
  const bool has_zero = rough_reciprocals(w.scales, w.a, b.start, b.step, n);
  rough_corrections(w.other_scales, w.scales, w.a, n);
  rough_products(to, a.start, a.step, w.scales, w.other_scales, n);
  return checked(to, a, b, has_zero ? Kind::quotient_by_zero : Kind::quotient, divide_one, n);
}
