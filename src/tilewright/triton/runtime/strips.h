// Triton's arithmetic on floats, a strip of `n` vectors at a time. `n` is a power of two.
#pragma once

#include "lanes.h"

constexpr int kVectorBytes = sizeof(Lanes);
constexpr int kFewestVectors = 8; // A shorter strip must have room for so many.

// An operand. Bounds on its exponents tell a function that no lane needs the scalar unit.
struct Strip {
  const i8 *start;
  int step = kVectorBytes;    // Or 0, if one vector stands for all.
  int least = -1, most = 255; // Of the exponent fields, without zeros. -1: not known yet.
};

INLINE Strip uniform(i8 *home, Lanes x) {
  store<int>(home, x);
  const int size = x[0] & ~kSign;
  return {home, 0, size ? size >> 23 : 255, size >> 23};
}

// For the negatives or roundings of another's lanes.
INLINE Strip as_large_as(const Strip &other, const i8 *start) {
  return {start, kVectorBytes, other.least, smaller(other.most + 1, 255)};
}

// Copies at least kFewestVectors of bfloat16 to `to`, and finds their bounds on the way.
Strip widened(i8 *to, int n, const bf16 *from);

// Each fills `to`, which is none of its operands. `work` has room for four more strips.
// These give the bits that IEEE 754 asks for, subnormal numbers included.
Strip add(i8 *to, int n, Strip &a, Strip &b);
Strip subtract(i8 *to, int n, Strip &a, Strip &b);
Strip multiply_bf16(i8 *to, int n, Strip &a, Strip &b);    // Both are bfloat16.
Strip multiply_in_bf16(i8 *to, int n, Strip &a, Strip &b); // So is the result.
Strip multiply_by_bf16(i8 *to, int n, Strip &a, Strip &b); // Only `a` is.
Strip scale_bf16(i8 *to, int n, Strip &a, Strip &b);       // Only `a` is, and `b` is uniform.
Strip multiply(i8 *to, int n, Strip &a, Strip &b, i8 *work);
Strip multiply_add(i8 *to, int n, Strip &a, Strip &b, Strip &c, i8 *work);
Strip divide(i8 *to, int n, Strip &a, Strip &b, i8 *work);
Strip square_root(i8 *to, int n, Strip &x, i8 *work);

// This is within 2^-11 of the quotient, relatively.
Strip divide_roughly(i8 *to, int n, Strip &a, Strip &b, i8 *work);

// These are within 2 units in the last place.
Strip inverse_square_root(i8 *to, int n, Strip &x, i8 *work);
Strip exponential(i8 *to, int n, Strip &x, i8 *work);
Strip power_of_two(i8 *to, int n, Strip &x, i8 *work);
Strip logarithm(i8 *to, int n, Strip &x, i8 *work);
Strip binary_logarithm(i8 *to, int n, Strip &x, i8 *work);
Strip error_function(i8 *to, int n, Strip &x, i8 *work);
Strip hyperbolic_tangent(i8 *to, int n, Strip &x, i8 *work);
