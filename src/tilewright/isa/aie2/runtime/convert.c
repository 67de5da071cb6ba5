/* Widening and narrowing of lanes. `detail` holds the narrow width, the wide width and the number
 * of lanes, a byte each. */

#define NARROW (s->detail & 0xFF)
#define WIDE (s->detail >> 8 & 0xFF)
#define LANES (s->detail >> 16)
#define EACH_WIDTH(function)                                                                       \
  switch (s->detail & 0xFFFF) {                                                                    \
  case 4 | 8 << 8: return function(m, s, frame, 4, 8);                                             \
  case 8 | 16 << 8: return function(m, s, frame, 8, 16);                                           \
  case 8 | 32 << 8: return function(m, s, frame, 8, 32);                                           \
  case 16 | 32 << 8: return function(m, s, frame, 16, 32);                                         \
  case 16 | 64 << 8: return function(m, s, frame, 16, 64);                                         \
  default: return function(m, s, frame, 32, 64);                                                   \
  }

enum { SATURATE_SYMMETRICALLY = 3 };

/* Bit 3 of a mode rounds to nearest, and the rest then only decides ties. Bits 2 and 1 choose the
 * criterion (none, sign, parity), and bit 0 reverses it. */
INLINE int is_rounding_mode(u32 mode) { return mode < 4 || (mode >= 8 && mode < 14); }

INLINE int rounds_up(u32 mode, int is_negative, int is_odd, u64 rest, u64 half) {
  int up = (mode & 4 ? is_odd : mode & 2 ? is_negative : 0) ^ (mode & 1);
  return mode & 8 ? rest > half || (rest == half && up) : rest && up;
}

INLINE int64_t clamped(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

INLINE int64_t shift_left(int64_t value, u32 amount, u32 saturates) {
  int64_t moved = (int64_t)((u64)value << amount);
  return !saturates || moved >> amount == value ? moved : (value >> 63) ^ INT64_MAX;
}

/* A shift register has 6 bits, and its top four values stand for -4 to -1. */
INLINE int shift_in(u32 word) { return (int)((word + 4) & 63) - 4; }

/* Operands: lanes <- lanes, shift, sign, saturation. */
INLINE void widen(machine *m, const step *s, u8 *frame, u32 narrow, u32 wide) {
  u8 *restrict out = AT(0);
  const u8 *in = AT(1);
  u32 amount = WORD(2) & 63, is_signed = WORD(3), saturates = WORD(4), count = LANES;
  int64_t high = (int64_t)(~0ull >> (65 - wide));
  if (!saturates || narrow + amount < wide) {
    for (u32 i = 0; i < count; i++)
      set_lane(out, i, wide, (u64)lane(in, i, narrow, is_signed) << amount);
    return;
  }
  int64_t low = -high - (saturates != SATURATE_SYMMETRICALLY);
  for (u32 i = 0; i < count; i++)
    set_lane(out, i, wide,
             clamped(shift_left(lane(in, i, narrow, is_signed), amount, 1), low, high));
}

/* Operands: lanes <- lanes, shift, sign, saturation, rounding. An accumulator is always signed,
 * and a vector that is packed has the sign of the result. */
INLINE void narrow(machine *m, const step *s, u8 *frame, u32 narrow, u32 wide) {
  u8 *restrict out = AT(0);
  const u8 *in = AT(1);
  int amount = shift_in(WORD(2));
  u32 is_signed = WORD(3), saturates = WORD(4), mode = WORD(5), count = LANES;
  if (!saturates && amount >= 0 && !(amount && mode)) {
    for (u32 i = 0; i < count; i++) set_lane(out, i, narrow, lane(in, i, wide, 1) >> amount);
    return;
  }
  if (!is_rounding_mode(mode)) return refuse(m, s, FAULT_ROUNDING, mode);
  int64_t high = (1ll << (narrow - is_signed)) - 1;
  int64_t low = is_signed ? -high - (saturates != SATURATE_SYMMETRICALLY) : 0;
  for (u32 i = 0; i < count; i++) {
    int64_t value = lane(in, i, wide, is_signed || wide >= 32);
    if (amount > 0) {
      u64 half = 1ull << (amount - 1), rest = value & (2 * half - 1);
      value = (value >> amount) + rounds_up(mode, value < 0, value >> amount & 1, rest, half);
    } else {
      value = shift_left(value, -amount, saturates);
    }
    set_lane(out, i, narrow, saturates ? clamped(value, low, high) : value);
  }
}

STEP(widen) { EACH_WIDTH(widen); }
STEP(narrow) { EACH_WIDTH(narrow); }

STEP(from_bf16) {
  for (u32 i = 0; i < 16; i++) ((u32 *)AT(0))[i] = (u32)((const u16 *)AT(1))[i] << 16;
}

/* A float is sign and magnitude, so for a negative one the directions change places. */
STEP(to_bf16) {
  u32 mode = WORD(2);
  if (!is_rounding_mode(mode)) return refuse(m, s, FAULT_ROUNDING, mode);
  for (u32 i = 0; i < 16; i++) {
    u32 bits = ((const u32 *)AT(1))[i], kept = bits >> 16, rest = bits & 0xFFFF;
    u32 own = mode & 6 ? mode : mode ^ bits >> 31;
    if ((bits & 0x7FFFFFFF) > 0x7F800000) kept |= !(kept & 0x7F);
    else kept += rounds_up(own, 0, kept & 1, rest, 0x8000);
    ((u16 *)AT(0))[i] = kept;
  }
}

STEP(floor_bf16) {
  int amount = (int32_t)(WORD(2) << 26) >> 26;
  double scale = __builtin_bit_cast(double, (u64)(1023 + amount) << 52);
  for (u32 i = 0; i < 16; i++) {
    u32 bits = (u32)((const u16 *)AT(1))[i] << 16;
    double value = from_bits(bits) * scale;
    int32_t whole = value >= 0x1p31 ? INT32_MAX : value <= -0x1p31 ? INT32_MIN : 0;
    if (value > -0x1p31 && value < 0x1p31) whole = (int32_t)value - ((int32_t)value > value);
    ((int32_t *)AT(0))[i] = whole;
  }
}
