// Single vectors of float32. The core must round to nearest, with ties to even.
#include <aie_api/aie.hpp>

#include "lanes.h"

namespace {

using Integers = aie::vector<int32, kLanes>;

template <class V> INLINE Lanes lanes_of(const V &v) { return (Lanes)v.to_native(); }
INLINE Lanes rounded(Lanes x, int shift) {
  return lanes_of(aie::accum<acc64, kLanes>(Integers(x)).to_vector<int32>(shift));
}

// Beside a number of at least 2^-100, a subnormal one is lost in the rounding, and none results.
template <class V> INLINE V are_tiny(V a, V b) {
  return between(most(magnitude(a), magnitude(b)), 1, 27 * kUnit);
}

// From a tiny number to one that is 2^64 times as large, and back. The last bit of kAnchor is worth
// as much as that of such a subnormal number.
constexpr int kLift = 64 * kUnit, kAnchor = kLift + kUnit;
INLINE Register lifted(Register x) {
  const Register if_subnormal = flushed_sum(x | kAnchor, (~x & kSign) | kAnchor);
  return magnitude(x) < kUnit ? if_subnormal : (Register)((RegisterBits)x + kLift);
}
INLINE Register lowered(Register x) {
  const Register size = magnitude(x), if_subnormal = flushed_sum(size, Register(kAnchor)) - kAnchor;
  return (size < kAnchor ? if_subnormal : size - kLift) | (x & kSign);
}

// The finite number significand * 2^exponent.
struct Parts {
  unsigned long long significand;
  int exponent;
};
INLINE Parts parts_of(unsigned size) {
  const int field = larger(size >> 23, 1u);
  return {size - (field - 1) * kUnit, field - 150};
}

// The last bit says whether any below it was set.
__attribute__((noinline)) unsigned long long shifted_down(unsigned long long x, int places) {
  ROLLED for (; places > 0 && x > 1; --places) x = x >> 1 | (x & 1);
  return x;
}

// The bits of the nearest float. The significand is above zero and below 2^63.
INLINE unsigned nearest(Parts x) {
  ROLLED while (!(x.significand >> 62)) x.significand <<= 1, --x.exponent;
  const int field = x.exponent + 62 + 127, kept = larger(field, 1);
  const unsigned top = x.significand >> 32 | (unsigned(x.significand) != 0);
  const unsigned quarters = shifted_down(top, 5 + kept - field);
  return field > 254 ? kInfinity : (kept - 1) * kUnit + ((quarters + 1 + (quarters >> 2 & 1)) >> 2);
}

// For finite numbers, and factors other than zero. A term loses bits in its alignment only if they
// lie far below the result's last place.
INLINE unsigned finite_multiply_add(unsigned a, unsigned b, unsigned c) {
  const Parts x = parts_of(a & ~kSign), y = parts_of(b & ~kSign), z = parts_of(c & ~kSign);
  const int of_product = x.exponent + y.exponent - 14, of_term = z.exponent - 37;
  const int exponent = larger(of_product, of_term);
  const i64 product = shifted_down(x.significand * y.significand << 14, exponent - of_product);
  const i64 term = shifted_down(z.significand << 37, exponent - of_term);
  const i64 sum = (a ^ b ^ c) & kSign ? product - term : product + term;
  if (sum == 0) return 0;
  return ((sum < 0 ? c : a ^ b) & kSign) | nearest({bits(sum < 0 ? -sum : sum), exponent});
}

} // namespace

__attribute__((noinline)) void redo(i8 *results, unsigned wrong, const i8 *a, const i8 *b,
                                    const i8 *c, Function one) {
  ROLLED for (int at = 0; wrong; at += sizeof(float), wrong >>= 1) if (wrong & 1) *
      (f32 *)(results + at) =
      one(*(const f32 *)(a + at), *(const f32 *)(b + at), *(const f32 *)(c + at));
}
float divide_one(float a, float b, float) { return a / b; }
float square_root_one(float x, float, float) { return sqrtf(x); }
float inverse_square_root_one(float x, float, float) { return 1 / sqrtf(x); }

// The C library's fmaf computes in doubles, whose code takes a quarter of program memory.
float multiply_add_one(float a, float b, float c) {
  auto raw = [](float x) __aie_inline { return __builtin_bit_cast(unsigned, x); };
  auto size = [&](float x) __aie_inline { return raw(x) & ~kSign; };
  auto number = [](unsigned x) __aie_inline { return __builtin_bit_cast(float, x); };
  if (larger(size(a) - 1, size(b) - 1) < kInfinity - 1)
    return size(c) >= kInfinity ? c : number(finite_multiply_add(raw(a), raw(b), raw(c)));
  const float product = a * b; // Zero, infinite or no number.
  if (size(product) == 0) return size(c) ? c : number(raw(product) & raw(c));
  return size(c) > kInfinity || (raw(product) ^ raw(c)) == kSign ? NAN : product;
}

Lanes lane_by_lane(Lanes a, Lanes b, int count, Function one) {
  InMemory<int> all[] = {{a}, {b}};
  redo((i8 *)all, (1 << count) - 1, (i8 *)all, (i8 *)(all + 1), (i8 *)all, one);
  return all->lanes;
}

// As for one element. The last bit of 0.5f is worth as much as that of a subnormal float16.
Lanes unpack_f16(Lanes x) {
  const Lanes size = x & 0x7fff,
              normal = size * (1 << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
  return (size < 0x400 ? flushed_sum(size + splat(0.5f), splat(-0.5f)) : normal) | (x & kSign);
}
Lanes pack_f16(Lanes x) {
  const Lanes size = magnitude(x), steps = flushed_sum(size, splat(0.5f)) - splat(0.5f);
  const Lanes normal = least(rounded(size - 0x38000000, 13), splat(0x7c00));
  const Lanes packed = size < 0x38800000 ? steps : size > kInfinity ? 0x7e00 : normal;
  return x < 0 ? packed - 0x8000 : packed;
}

__attribute__((noinline)) void mend_sums(i8 *to, const i8 *a, int a_step, const i8 *b, int b_step,
                                         int b_sign, int n) {
  int r = 0;
  ROLLED do {
    const Register x = register_of(a, r, a_step), y = register_of(b, r, b_step) ^ b_sign;
    Register &sum = ((Register *)to)[r];
    if (flags(are_tiny(x, y)))
      sum = are_tiny(x, y) ? lowered(flushed_sum(lifted(x), lifted(y))) : sum;
  } while (++r < 2 * n);
}

__attribute__((noinline)) Lanes add(Lanes a, Lanes b) {
  if (!flags(are_tiny(a, b))) return flushed_sum(a, b);
  InMemory<int> all[] = {{flushed_sum(a, b)}, {a}, {b}};
  mend_sums((i8 *)all, (i8 *)(all + 1), sizeof(Lanes), (i8 *)(all + 2), sizeof(Lanes), 0, 1);
  return all->lanes;
}

Lanes to_float(Lanes integers) { return lanes_of(aie::to_float(Integers(integers))); }

// The shuffles for runs of 1, 2, 4 and 8 words follow each other, with the lower runs first.
__attribute__((noinline)) Lanes half_of(const i8 *from, int at, int run, bool upper, int count) {
  static_assert(T256_2x2_hi == T32_16x2_lo + 7);
  if (run >= kLanes) return load<int>((const i32 *)from + at + (at & -run) + upper * run);
  const auto *const words = (const v16int32 *)((const i32 *)from + 2 * at);
  const int mode =
      (run < 16 ? T32_16x2_lo + (run < 4 ? 2 * run - 2 : 2 + run / 2) : T512_1x2_lo) + upper;
  auto half = [&](int n) { return shuffle(words[n], words[n + 1], mode); };
  return first_lanes(__builtin_shufflevector(half(0), half(2), EACH_LANE(int)), count);
}

void sum_runs(i8 *to, const i8 *from, int run, int last, int count) {
  ROLLED do {
    int at = 0;
    ROLLED do {
      const Lanes lower = half_of(from, at, run, false, count);
      store<int>((i32 *)to + at, add(lower, half_of(from, at, run, true, count)));
    } while ((at += kLanes) < count);
    from = to, count >>= 1;
  } while ((run >>= 1) >= last);
}
