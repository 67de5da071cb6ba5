// Division, and arithmetic on two words. A division by zero aborts, as on the host back end.

INLINE i32 leading_zeros(u32 x) { return __builtin_clzg(x, 32); }
INLINE i32 leading_zeros(u64 x) { return __builtin_clzg(x, 64); }

// The quotient in the low word, and the remainder in the high one.
__attribute__((noinline)) static u64 divide_words(u32 a, u32 b) {
  if (b == 0)
    tw_abort(nullptr);
  if (i32(b) < 0)
    return a < b ? u64(a) << 32 : u64(a - b) << 32 | 1;
  return tw_divide(a, b);
}

__attribute__((noinline)) static u64 divide_pairs(u64 a, u64 b, bool wants_remainder) {
  if ((a | b) >> 32 == 0 || b == 0) {
    u64 both = divide_words(a, b);
    return wants_remainder ? both >> 32 : u32(both);
  }
  u64 quotient = 0;
  i32 places = leading_zeros(b) - leading_zeros(a);
  b <<= places > 0 ? places : 0;
  for (i32 i = 0; i <= places; i++, b >>= 1) {
    quotient = quotient << 1 | (a >= b);
    a -= a >= b ? b : 0;
  }
  return wants_remainder ? a : quotient;
}

INLINE u32 negated_if(bool negative, u32 x) { return negative ? -x : x; }
INLINE u64 negated_if(bool negative, u64 x) { return negative ? -x : x; }
INLINE u32 magnitude(i32 x) { return negated_if(x < 0, u32(x)); }
INLINE u64 magnitude(i64 x) { return negated_if(x < 0, u64(x)); }

RUNTIME u32 __udivsi3(u32 a, u32 b) { return divide_words(a, b); }
RUNTIME u32 __umodsi3(u32 a, u32 b) { return divide_words(a, b) >> 32; }
RUNTIME i32 __divsi3(i32 a, i32 b) {
  return negated_if((a ^ b) < 0, u32(divide_words(magnitude(a), magnitude(b))));
}
RUNTIME i32 __modsi3(i32 a, i32 b) {
  return negated_if(a < 0, u32(divide_words(magnitude(a), magnitude(b)) >> 32));
}

RUNTIME u64 __udivdi3(u64 a, u64 b) { return divide_pairs(a, b, false); }
RUNTIME u64 __umoddi3(u64 a, u64 b) { return divide_pairs(a, b, true); }
RUNTIME i64 __divdi3(i64 a, i64 b) {
  return negated_if((a ^ b) < 0, divide_pairs(magnitude(a), magnitude(b), false));
}
RUNTIME i64 __moddi3(i64 a, i64 b) {
  return negated_if(a < 0, divide_pairs(magnitude(a), magnitude(b), true));
}

RUNTIME u64 __muldi3(u64 a, u64 b) { return a * b; }
RUNTIME u64 __ashldi3(u64 a, i32 places) { return a << places; }
RUNTIME u64 __lshrdi3(u64 a, i32 places) { return a >> places; }
RUNTIME i64 __ashrdi3(i64 a, i32 places) { return a >> places; }
