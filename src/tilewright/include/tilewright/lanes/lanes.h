/* The lane library: what a core's vector units compute, defined once. Code for the host inlines it,
 * and the emulator calls it. It is C, and knows nothing of registers, instructions or the API.
 *
 * A function on VECTOR(T) takes 16 lanes in C. C++ compiles the same text for any number. */
#ifndef TILEWRIGHT_LANES_H
#define TILEWRIGHT_LANES_H

#include <stdint.h>

#define LANES_ATTRIBUTES __attribute__((always_inline, nodebug, unused))
#define LANES_INLINE static inline LANES_ATTRIBUTES
#ifdef __cplusplus
#define LANES_GENERIC template <int LANES> LANES_INLINE
#define LANES_RARE template <int LANES> static __attribute__((noinline, nodebug, unused))
#define LANES_CONSTANT static constexpr LANES_ATTRIBUTES
#define LANES_TABLE static constexpr
#else
enum { LANES = 16 };
#define LANES_GENERIC LANES_INLINE
#define LANES_RARE static __attribute__((noinline, unused))
#define LANES_CONSTANT LANES_INLINE
#define LANES_TABLE static const __attribute__((unused))
#endif

/* A cast between two such vectors keeps the bits, and a cast of a scalar repeats it. */
#define VECTOR(type) type __attribute__((ext_vector_type(LANES)))
#define CONVERT(vector, type) __builtin_convertvector(vector, VECTOR(type))

/* Sixteen lanes in memory, at any address. */
#define LANES_SIXTEEN(type) type __attribute__((ext_vector_type(16)))
#define LANES_UNALIGNED(type)                                                                      \
  typedef LANES_SIXTEEN(type) lanes_unaligned_##type __attribute__((aligned(1), may_alias))
LANES_UNALIGNED(int8_t);
LANES_UNALIGNED(int16_t);
LANES_UNALIGNED(uint16_t);
LANES_UNALIGNED(int32_t);
LANES_UNALIGNED(int64_t);
LANES_UNALIGNED(float);
LANES_UNALIGNED(double);
#define LANES_AT(type, lanes, i) (*(lanes_unaligned_##type *)((type *)(lanes) + (i)))
#define LANES_CONVERT(vector, type) __builtin_convertvector(vector, LANES_SIXTEEN(type))

/* The core's two mode registers.
 *
 * Bit 3 of `rounding` rounds to nearest, and the rest then only decides ties. Bits 2 and 1 choose
 * the criterion for rounding up (none, a negative sign, an odd result), and bit 0 reverses it. */
typedef struct lanes_modes {
  uint32_t saturation, rounding;
} lanes_modes;
enum { LANES_WRAP = 0, LANES_SATURATE = 1, LANES_SATURATE_SYMMETRICALLY = 3 };
enum { LANES_FLOOR = 0, LANES_NEAREST_EVEN = 12 };

LANES_CONSTANT int lanes_is_rounding_mode(uint32_t mode) {
  return mode < 4 || (mode >= 8 && mode < 14);
}

/* The configuration word of the multiplier and the accumulators' adder. Bits 1 to 7 choose the
 * shape, which is passed on its own. */
enum {
  LANES_ZERO_FIRST = 1,
  LANES_Y_SIGNED = 1 << 8,
  LANES_X_SIGNED = 1 << 9,
  LANES_SHIFT_FIRST = 1 << 10,
  LANES_NEGATE_PRODUCT = 1 << 11,
  LANES_NEGATE_FIRST = 1 << 12,
  LANES_NEGATE_SECOND = 1 << 13,
  LANES_NEGATE_TERMS = 0xFF << 16, /* single terms of a product, as complex ones need */
};
/* Which of the three terms of a sum an operation has. */
enum { LANES_PRODUCT = 1, LANES_FIRST = 2, LANES_SECOND = 4 };

#include "watch.h"

#define LANE_BITS 64
#include "integers.h"
#define LANE_BITS 32
#include "integers.h"

#include "floats.h"

#include "blocks.h"
#include "multiply.h"
#include "nonlinear.h"
#include "permute.h"

#undef CONVERT
#undef VECTOR

#endif
