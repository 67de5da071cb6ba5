/* Floating-point lanes. A bfloat16 is passed as its bits, since a CPU's own conversions vary. */

LANES_GENERIC VECTOR(float) lanes_from_bf16(VECTOR(uint16_t) x) {
  return (VECTOR(float))(CONVERT(x, uint32_t) << 16);
}

/* A float is sign and magnitude, so in the modes that go by direction a negative one goes the other
 * way. A NaN stays one. */
LANES_GENERIC VECTOR(uint16_t) lanes_to_bf16(VECTOR(float) x, uint32_t mode) {
  VECTOR(uint32_t) bits = (VECTOR(uint32_t))x;
  uint32_t by_sign = !(mode & 6), by_parity = mode >> 2 & 1, base = mode & 8 ? 0x7FFF : 0;
  VECTOR(uint32_t) up = ((bits >> 31 & by_sign) | (bits >> 16 & by_parity)) ^ (mode & 1);
  VECTOR(uint32_t) rounded = bits + base + (-up & (mode & 8 ? 1u : 0xFFFFu));
  LANES_WATCH((VECTOR(float))(rounded & 0xFFFF0000), LANES_TAINT(x));
  VECTOR(uint32_t) not_a_number = bits | ((VECTOR(uint32_t))((bits & 0x7F0000) == 0) & 0x10000);
  return CONVERT((x != x ? not_a_number : rounded) >> 16, uint16_t);
}

/* The multiplier and the adder take and give no subnormal numbers. */
LANES_GENERIC VECTOR(float) lanes_flush(VECTOR(float) x) {
  VECTOR(uint32_t) bits = (VECTOR(uint32_t))x;
  return (VECTOR(float))((bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits);
}

/* A product of two bfloat16 is exact in a double, even where a float would overflow. */
LANES_GENERIC VECTOR(double) lanes_factor(VECTOR(uint16_t) x) {
  return CONVERT(lanes_flush(lanes_from_bf16(x)), double);
}

/* A result, of which there is only one NaN. */
LANES_GENERIC VECTOR(float) lanes_settle(VECTOR(float) x) {
  return x != x ? (VECTOR(float))__builtin_nanf("") : lanes_flush(x);
}

/* The sum of those `terms` that the operation has, rounded once, to nearest. */
LANES_GENERIC VECTOR(float)
    lanes_accumulate_floats(VECTOR(double) product, VECTOR(float) first, VECTOR(float) second,
                            uint32_t terms, uint32_t config) {
  if (terms == (LANES_FIRST | LANES_SECOND) && !(config & LANES_ZERO_FIRST)) {
    VECTOR(float) total = lanes_flush(config & LANES_NEGATE_FIRST ? -first : first) +
                          lanes_flush(config & LANES_NEGATE_SECOND ? -second : second);
    LANES_WATCH(total, LANES_TAINT(first) + LANES_TAINT(second));
    return lanes_settle(total);
  }
  if (!(terms & ~LANES_FIRST)) {
    if (!terms || config & LANES_ZERO_FIRST) return (VECTOR(float)) - 0.f;
    return lanes_settle(config & LANES_NEGATE_FIRST ? -first : first);
  }
  VECTOR(double) sum = -0.0, a = CONVERT(lanes_flush(first), double);
  VECTOR(double) b = CONVERT(lanes_flush(second), double);
  if (terms & LANES_PRODUCT) sum = config & LANES_NEGATE_PRODUCT ? -product : product;
  if (terms & LANES_FIRST && !(config & LANES_ZERO_FIRST))
    sum += config & LANES_NEGATE_FIRST ? -a : a;
  if (terms & LANES_SECOND) sum += config & LANES_NEGATE_SECOND ? -b : b;
  LANES_WATCH(CONVERT(sum, float), CONVERT(LANES_TAINT(sum), float));
  return lanes_settle(CONVERT(sum, float));
}

LANES_INLINE double lanes_power_of_two(int exponent) {
  return __builtin_bit_cast(double, (uint64_t)(1023 + exponent) << 52);
}

/* Whole numbers as 32-bit integers. What is too large saturates, and a NaN gives 0. */
LANES_GENERIC VECTOR(int32_t) lanes_to_int32(VECTOR(double) x) {
  x = x == x ? x : (VECTOR(double))0;
  x = x < -0x1p31 ? (VECTOR(double)) - 0x1p31 : x > 0x1p31 - 1 ? (VECTOR(double))(0x1p31 - 1) : x;
  return CONVERT(x, int32_t);
}

/* The scale of these three is 2 to a power, given in 6 bits with a sign. */
LANES_INLINE int lanes_exponent_in(uint32_t word) { return (int32_t)(word << 26) >> 26; }

LANES_GENERIC VECTOR(int32_t) lanes_floor_bf16(VECTOR(uint16_t) x, uint32_t word) {
  VECTOR(double) wide = CONVERT(lanes_from_bf16(x), double);
  wide *= lanes_power_of_two(lanes_exponent_in(word));
  return lanes_to_int32(__builtin_elementwise_floor(wide));
}

LANES_GENERIC VECTOR(int32_t) lanes_float_to_fixed(VECTOR(float) x, uint32_t word) {
  VECTOR(double) wide = CONVERT(x, double) * lanes_power_of_two(lanes_exponent_in(word));
  return lanes_to_int32(__builtin_elementwise_roundeven(wide));
}

LANES_GENERIC VECTOR(float) lanes_fixed_to_float(VECTOR(int32_t) x, uint32_t word) {
  return CONVERT(CONVERT(x, double) * lanes_power_of_two(-lanes_exponent_in(word)), float);
}
