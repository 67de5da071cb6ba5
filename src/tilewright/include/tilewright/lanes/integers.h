/* Integer lanes of LANE_BITS bits: the ways into and out of an accumulator, and its adder.
 * lanes.h includes this once for each width, and each name ends in that width. */

#define LANES_JOIN_(a, b, c) a##b##c
#define LANES_JOIN(a, b, c) LANES_JOIN_(a, b, c)
#define SIGNED LANES_JOIN(int, LANE_BITS, _t)
#define UNSIGNED LANES_JOIN(uint, LANE_BITS, _t)
#define NAMED(name) LANES_JOIN(name, _, LANE_BITS)
#define MOST LANES_JOIN(INT, LANE_BITS, _MAX)

/* Rounding adds a bias and then drops the low bits. In every mode the bias is one of two numbers,
 * so no lane branches. `shift` is less than the width. */
LANES_GENERIC VECTOR(SIGNED) NAMED(lanes_shift_round)(VECTOR(SIGNED) x, int shift, uint32_t mode) {
  UNSIGNED dropped = ((UNSIGNED)1 << shift) - 1;
  UNSIGNED by_sign = mode >> 1 & 1, by_parity = mode >> 2 & 1, reversed = mode & 1;
  UNSIGNED base = mode & 8 ? dropped >> 1 : 0, step = mode & 8 ? dropped & 1 : dropped;
  VECTOR(UNSIGNED) bits = (VECTOR(UNSIGNED))x, kept = (VECTOR(UNSIGNED))(x >> (SIGNED)shift);
  VECTOR(UNSIGNED) up = ((bits >> (LANE_BITS - 1) & by_sign) | (kept & by_parity)) ^ reversed;
  return (VECTOR(SIGNED))(kept + (((bits & dropped) + base + (-up & step)) >> (UNSIGNED)shift));
}

LANES_GENERIC VECTOR(SIGNED) NAMED(lanes_clamp)(VECTOR(SIGNED) x, SIGNED low, SIGNED high) {
  x = __builtin_elementwise_max(x, (VECTOR(SIGNED))low);
  return __builtin_elementwise_min(x, (VECTOR(SIGNED))high);
}

/* To the range of an integer of `bits` bits, if the mode says so. The caller drops the rest. */
LANES_GENERIC VECTOR(SIGNED)
    NAMED(lanes_saturate)(VECTOR(SIGNED) x, int bits, int is_signed, uint32_t mode) {
  int64_t high = ((int64_t)1 << (bits - !!is_signed)) - 1;
  int64_t low = is_signed ? -high - (mode != LANES_SATURATE_SYMMETRICALLY) : 0;
  LANES_WATCH_RANGE(x, low, high, bits, mode != LANES_WRAP);
  return NAMED(lanes_clamp)(x, mode ? low : -MOST - 1, mode && high < MOST ? high : MOST);
}

/* Upshift, of lanes that have been widened by their sign. */
LANES_GENERIC VECTOR(SIGNED) NAMED(lanes_upshift)(VECTOR(SIGNED) x, uint32_t word, uint32_t mode) {
  uint32_t shift = word & 63, within = shift < LANE_BITS ? shift : LANE_BITS - 1;
  UNSIGNED kept = shift == within ? -1 : 0;
  VECTOR(SIGNED) moved = (VECTOR(SIGNED))((VECTOR(UNSIGNED))x << (UNSIGNED)within & kept);
  if (!mode || !shift) return moved;
  moved = moved >> (SIGNED)within == x ? moved : x >> (LANE_BITS - 1) ^ MOST;
  return NAMED(lanes_clamp)(moved, -MOST - (mode != LANES_SATURATE_SYMMETRICALLY), MOST);
}

/* Shifts that leave the width of the lanes are rare, so their code stays out of line. */
LANES_RARE void NAMED(lanes_shift_far)(VECTOR(SIGNED) * x, int shift, lanes_modes modes) {
  VECTOR(int64_t) wide = CONVERT(*x, int64_t);
  wide = shift < 0 ? lanes_upshift_64(wide, -shift, modes.saturation)
                   : lanes_shift_round_64(wide, shift, modes.rounding);
  *x = CONVERT(modes.saturation ? lanes_clamp_64(wide, -MOST - 1, MOST) : wide, SIGNED);
}

/* Shift, round and saturate: the way out of an accumulator, to lanes of `bits` bits. A shift
 * register has 6 bits, and its top four values stand for -4 to -1. */
LANES_GENERIC VECTOR(SIGNED)
    NAMED(lanes_srs)(VECTOR(SIGNED) x, uint32_t word, int bits, int is_signed, lanes_modes modes) {
  int shift = (int)((word + 4) & 63) - 4;
  if (__builtin_expect((uint32_t)shift >= LANE_BITS, 0)) {
    VECTOR(SIGNED) tw_copy = x;
    NAMED(lanes_shift_far)(&tw_copy, shift, modes);
    x = tw_copy;
  } else if (!__builtin_constant_p(shift) || shift) {
    x = NAMED(lanes_shift_round)(x, shift, modes.rounding);
  }
  return NAMED(lanes_saturate)(x, bits, is_signed, modes.saturation);
}

/* The sum of those `terms` that the operation has. It wraps. */
LANES_GENERIC VECTOR(SIGNED)
    NAMED(lanes_accumulate)(VECTOR(SIGNED) product, VECTOR(SIGNED) first, VECTOR(SIGNED) second,
                            uint32_t terms, uint32_t config) {
  VECTOR(UNSIGNED) sum = 0, p = (VECTOR(UNSIGNED))product, a = (VECTOR(UNSIGNED))first;
  VECTOR(UNSIGNED) b = (VECTOR(UNSIGNED))second;
  if (config & LANES_SHIFT_FIRST) a <<= 16;
  if (terms & LANES_FIRST && !(config & LANES_ZERO_FIRST))
    sum = config & LANES_NEGATE_FIRST ? -a : a;
  if (terms & LANES_SECOND) sum = config & LANES_NEGATE_SECOND ? sum - b : sum + b;
  if (terms & LANES_PRODUCT) sum = config & LANES_NEGATE_PRODUCT ? sum - p : sum + p;
  return (VECTOR(SIGNED))sum;
}

#undef MOST
#undef NAMED
#undef UNSIGNED
#undef SIGNED
#undef LANE_BITS
