// Triton's arithmetic on the vector units. Each lane has 32 bits: an integer, extended by its sign,
// or the bits of a float. lanes.cc has the functions that are only declared here.
#pragma once

#include "scalars.h"

constexpr int kLanes = 32;
template <class T> using Vector __attribute__((ext_vector_type(kLanes))) = T;
using Lanes = Vector<int>;
using Bits = Vector<unsigned>;
// What one register holds. A loop over these has half the code, which suits one that seldom runs.
using Register = int __attribute__((ext_vector_type(kLanes / 2), may_alias));
using RegisterBits = unsigned __attribute__((ext_vector_type(kLanes / 2)));

#define EACH_LANE(index)                                                                           \
  index(0), index(1), index(2), index(3), index(4), index(5), index(6), index(7), index(8),        \
      index(9), index(10), index(11), index(12), index(13), index(14), index(15), index(16),       \
      index(17), index(18), index(19), index(20), index(21), index(22), index(23), index(24),      \
      index(25), index(26), index(27), index(28), index(29), index(30), index(31)
#define ABOVE_ZERO(lane) lane, kLanes + lane

constexpr int kSign = -0x80000000, kOne = 0x3f800000, kInfinity = 0x7f800000;
constexpr int kUnit = 1 << 23; // Of the exponent. As a float it is the least normal one.

INLINE Lanes lane_numbers() { return {EACH_LANE(int)}; }
INLINE Lanes splat(int x) { return x; }
INLINE Lanes splat(float x) { return __builtin_bit_cast(int, x); }
template <class V> INLINE V magnitude(V x) { return x & ~kSign; }
template <class V> INLINE V is_nan(V x) { return magnitude(x) > kInfinity; }
INLINE Lanes between(Lanes x, unsigned low, unsigned high) { return (Bits)x - low < high - low; }
INLINE unsigned flags(Lanes truth) {
  return __builtin_bit_cast(unsigned, __builtin_convertvector(truth, Vector<bool>));
}
INLINE Register between(Register x, unsigned low, unsigned high) {
  return (RegisterBits)x - low < high - low;
}
INLINE unsigned flags(Register truth) {
  using Truths = bool __attribute__((ext_vector_type(kLanes / 2)));
  return __builtin_bit_cast(unsigned short, __builtin_convertvector(truth, Truths));
}
INLINE Vector<float> real(Lanes x) { return (Vector<float>)x; }
template <class V> INLINE V most(V a, V b) { return __builtin_elementwise_max(a, b); }
template <class V> INLINE V least(V a, V b) { return __builtin_elementwise_min(a, b); }

// A short tile is padded with its first element, since stray bits might need the slow path.
INLINE Lanes first_lanes(Lanes x, int count) { return lane_numbers() < count ? x : splat(x[0]); }

template <class T> struct InMemory {
  Vector<T> lanes;
} __attribute__((packed, aligned(sizeof(T) == 1 ? 32 : 64), may_alias));

template <class T> INLINE Lanes load(const void *from) {
  return __builtin_convertvector(((const InMemory<T> *)from)->lanes, Lanes);
}
template <class T> INLINE void store(void *to, Lanes x) {
  ((InMemory<T> *)to)->lanes = __builtin_convertvector(x, Vector<T>);
}
template <class T> INLINE Lanes wrapped(Lanes x) {
  return __builtin_convertvector(__builtin_convertvector(x, Vector<T>), Lanes);
}

INLINE Lanes load_bf16(const void *from) {
  const Vector<short> halves = ((const InMemory<short> *)from)->lanes;
  return (Lanes)__builtin_shufflevector(Vector<short>(0), halves, EACH_LANE(ABOVE_ZERO));
}
// These two round.
INLINE void store_bf16(void *to, Lanes x) {
  auto half = [](auto floats) { return (v16int16)to_v16bfloat16((v16accfloat)floats); };
  const v16int16 low = half(x.lo), high = half(x.hi);
  ((v16int16 *)to)[0] = low, ((v16int16 *)to)[1] = high;
}
INLINE Lanes narrow_bf16(Lanes x) {
  auto half = [](auto floats) {
    return (v16int32)ups_to_v16accfloat(to_v16bfloat16((v16accfloat)floats));
  };
  return __builtin_shufflevector(half(x.lo), half(x.hi), EACH_LANE(int));
}
Lanes unpack_f16(Lanes x);
Lanes pack_f16(Lanes x);
INLINE Lanes narrow_f16(Lanes x) { return unpack_f16(pack_f16(x)); }

// The core's adder takes subnormal numbers for zero, and gives none.
INLINE Register flushed_sum(Register a, Register b) {
  return (Register)add((v16accfloat)a, (v16accfloat)b);
}
INLINE Lanes flushed_sum(Lanes a, Lanes b) {
  return __builtin_shufflevector(flushed_sum(a.lo, b.lo), flushed_sum(a.hi, b.hi), EACH_LANE(int));
}

// Register `n` of vectors that are `step` bytes apart. With a step of 0, all lanes are the same.
INLINE const Register &register_of(const i8 *vectors, int n, int step) {
  return *(const Register *)(vectors + n * (step >> 1));
}

// Corrects `n` vectors of flushed sums. `b_sign` is kSign if they are differences.
void mend_sums(i8 *to, const i8 *a, int a_step, const i8 *b, int b_step, int b_sign, int n);

// The scalar unit does the rare lanes that the vector units cannot: those with a bit in `wrong`.
using Function = float (*)(float, float, float);
void redo(i8 *results, unsigned wrong, const i8 *a, const i8 *b, const i8 *c, Function one);
float divide_one(float a, float b, float);
float multiply_add_one(float a, float b, float c);
float square_root_one(float x, float, float);
float inverse_square_root_one(float x, float, float);
// It also does the first `count` lanes of a short tile.
Lanes lane_by_lane(Lanes a, Lanes b, int count, Function one);

// These give the bits that IEEE 754 asks for. strips.h has the rest of the arithmetic.
Lanes add(Lanes a, Lanes b);
Lanes to_float(Lanes integers);

// In the first two a number wins against a NaN, and in the others the NaN.
INLINE Lanes larger_number(Lanes a, Lanes b) { return is_nan(b) | (real(a) > real(b)) ? a : b; }
INLINE Lanes smaller_number(Lanes a, Lanes b) { return is_nan(b) | (real(a) < real(b)) ? a : b; }
INLINE Lanes larger(Lanes a, Lanes b) { return is_nan(a) | (real(a) > real(b)) ? a : b; }
INLINE Lanes smaller(Lanes a, Lanes b) { return is_nan(a) | (real(a) < real(b)) ? a : b; }

// `from` holds pairs of runs. Of the `count` elements in their lower or upper runs, the vector at
// `at`.
Lanes half_of(const i8 *from, int at, int run, bool upper, int count);

// Adds the upper runs to the lower ones, and again with half the length, down to `last`.
void sum_runs(i8 *to, const i8 *from, int run, int last, int count);
