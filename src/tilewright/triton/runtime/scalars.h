// Triton's types, and its arithmetic on one element.
#pragma once

#include <math.h>

#pragma clang fp contract(off)

typedef bool __attribute__((may_alias)) i1;
typedef signed char __attribute__((may_alias)) i8;
typedef short __attribute__((may_alias)) i16;
typedef int __attribute__((may_alias)) i32;
typedef long long __attribute__((may_alias)) i64;
typedef float __attribute__((may_alias)) f32;
typedef unsigned short __attribute__((may_alias)) bf16;
typedef unsigned short __attribute__((may_alias)) f16;

#define INLINE static inline __attribute__((always_inline))
// Program memory is too small to unroll the loops over a tile.
#define ROLLED _Pragma("clang loop unroll(disable)")
#define LOOP(at, stop, step) ROLLED for (int at = 0; at < stop; at += step)

INLINE float unpack_bf16(bf16 x) { return __builtin_bit_cast(float, unsigned(x) << 16); }
INLINE bf16 pack_bf16(float x) { return __builtin_bit_cast(unsigned, x) >> 16; }

// To the nearest bf16, with ties to even.
INLINE float narrow_bf16(float x) {
  const unsigned raw = __builtin_bit_cast(unsigned, x);
  const unsigned rounded = x == x ? raw + 0x7fff + (raw >> 16 & 1) : raw | 0x400000;
  return __builtin_bit_cast(float, rounded & 0xffff0000);
}

// A core has no float16, so its fields are moved by hand. A subnormal counts steps of 2^-24.
INLINE float unpack_f16(f16 x) {
  const unsigned size = x & 0x7fff;
  const unsigned wide = size < 0x400 ? __builtin_bit_cast(unsigned, int(size) * 0x1p-24f)
                                     : (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
  return __builtin_bit_cast(float, wide | unsigned(x & 0x8000) << 16);
}
INLINE f16 pack_f16(float x) {
  const unsigned raw = __builtin_bit_cast(unsigned, x), size = raw & 0x7fffffff;
  const unsigned payload = size >> 13 & 0x3ff;
  const unsigned steps = __builtin_bit_cast(unsigned, fabsf(x) + 0.5f) - 0x3f000000;
  const unsigned normal = (size - 0x38000000 + 0xfff + (payload & 1)) >> 13;
  const unsigned finite = size < 0x38800000 ? steps : normal < 0x7c00 ? normal : 0x7c00;
  return (raw >> 16 & 0x8000) | (size > 0x7f800000 ? 0x7c00 | (payload ? payload : 0x200) : finite);
}
INLINE float narrow_f16(float x) { return unpack_f16(pack_f16(x)); }

// An integer read as unsigned, and as signed.
INLINE unsigned bits(bool x) { return x; }
INLINE unsigned bits(i8 x) { return x & 0xff; }
INLINE unsigned bits(i16 x) { return x & 0xffff; }
INLINE unsigned bits(i32 x) { return x; }
INLINE unsigned long long bits(i64 x) { return x; }
INLINE int sign(bool x) { return -int(x); }
template <class T> INLINE T sign(T x) { return x; }

INLINE unsigned upper_product(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
INLINE unsigned long long upper_product(unsigned long long a, unsigned long long b) {
  const unsigned long long a0 = unsigned(a), a1 = a >> 32, b0 = unsigned(b), b1 = b >> 32;
  const unsigned long long middle = a1 * b0 + (a0 * b0 >> 32);
  return a1 * b1 + (middle >> 32) + ((a0 * b1 + unsigned(middle)) >> 32);
}

// Lanes that are masked off still compute, so no operand may trap.
template <class T> INLINE T quotient(T a, T b) {
  return b == 0 ? 0 : T(-1) < 0 && b == T(-1) ? T(0ull - a) : a / b;
}
template <class T> INLINE T modulus(T a, T b) { return T(a - 1ull * quotient(a, b) * b); }
template <class T> INLINE unsigned places(T x) { return x & (sizeof(T) == 8 ? 63 : 31); }
INLINE i64 whole(float x) {
  return x >= 0 && x < 0x1p64f ? i64((unsigned long long)x) : x < 0 && x >= -0x1p63f ? i64(x) : 0;
}

// A NaN wins.
template <class T> INLINE T larger(T a, T b) { return a > b || a != a ? a : b; }
template <class T> INLINE T smaller(T a, T b) { return a < b || a != a ? a : b; }
