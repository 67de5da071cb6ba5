/* Widening and narrowing of lanes, 16 at a time. `detail` holds the narrow width and the wide one,
 * a byte each, and then the bytes of the wide side. Operand 3 doubles both widths. */

#define EACH_WIDTH(function)                                                                       \
  switch ((s->detail & 0xFFFF) << WORD(3)) {                                                       \
  case 4 | 8 << 8: return function(m, s, frame, 4, 8);                                             \
  case 8 | 16 << 8: return function(m, s, frame, 8, 16);                                           \
  case 8 | 32 << 8: return function(m, s, frame, 8, 32);                                           \
  case 16 | 32 << 8: return function(m, s, frame, 16, 32);                                         \
  case 16 | 64 << 8: return function(m, s, frame, 16, 64);                                         \
  default: return function(m, s, frame, 32, 64);                                                   \
  }

typedef LANES_SIXTEEN(int32_t) words;
typedef LANES_SIXTEEN(int64_t) double_words;

INLINE void put_words(u8 *bytes, u32 first, u32 bits, words lanes) {
  if (bits == 32) LANES_AT(int32_t, bytes, first) = lanes;
  if (bits == 16) LANES_AT(int16_t, bytes, first) = LANES_CONVERT(lanes, int16_t);
  if (bits == 8) LANES_AT(int8_t, bytes, first) = LANES_CONVERT(lanes, int8_t);
  for (u32 i = 0; bits == 4 && i < 16; i += 2)
    bytes[(first + i) / 2] = (lanes[i] & 15) | lanes[i + 1] << 4;
}

/* Operands: lanes <- lanes, sign, doubled, shift, saturation. */
INLINE void widen(machine *m, const step *s, u8 *frame, u32 narrow, u32 wide) {
  u8 *restrict out = AT(0);
  const u8 *in = AT(1);
  u32 is_signed = WORD(2), shift = WORD(4), saturation = WORD(5);
  for (u32 i = 0, count = (s->detail >> 16) * 8 / wide; i < count; i += 16) {
    words lanes = lanes_integers(in, i, narrow, is_signed);
    double_words longer = LANES_CONVERT(lanes, int64_t) & (is_signed ? -1ll : UINT32_MAX);
    if (wide == 64) LANES_AT(int64_t, out, i) = lanes_upshift_64(longer, shift, saturation);
    else put_words(out, i, wide, wide == 32 ? lanes_upshift_32(lanes, shift, saturation) : lanes);
  }
}

/* Operands: lanes <- lanes, sign, doubled, saturation, shift, rounding. An accumulator is always
 * signed, and a vector that is packed has the sign of the result. */
INLINE void narrow(machine *m, const step *s, u8 *frame, u32 narrow, u32 wide) {
  u8 *restrict out = AT(0);
  const u8 *in = AT(1);
  u32 is_signed = WORD(2), shift = WORD(5);
  lanes_modes modes = {WORD(4), WORD(6)};
  if (shift && !lanes_is_rounding_mode(modes.rounding))
    return refuse(m, s, FAULT_ROUNDING, modes.rounding);
  for (u32 i = 0, count = (s->detail >> 16) * 8 / wide; i < count; i += 16) {
    words lanes;
    if (wide == 64)
      lanes = LANES_CONVERT(lanes_srs_64(LANES_AT(int64_t, in, i), shift, narrow, is_signed, modes),
                        int32_t);
    else if (wide == 32)
      lanes = lanes_srs_32(LANES_AT(int32_t, in, i), shift, narrow, is_signed, modes);
    else
      lanes = lanes_saturate_32(lanes_integers(in, i, wide, is_signed), narrow, is_signed,
                                modes.saturation);
    put_words(out, i, narrow, lanes);
  }
}

STEP(widen) { EACH_WIDTH(widen); }
STEP(narrow) { EACH_WIDTH(narrow); }

/* Here `detail` is the number of lanes. */
STEP(from_bf16) {
  for (u32 i = 0; i < s->detail; i += 16)
    LANES_AT(float, AT(0), i) = lanes_from_bf16(LANES_AT(uint16_t, AT(1), i));
}

STEP(to_bf16) {
  u32 mode = WORD(2);
  if (!lanes_is_rounding_mode(mode)) return refuse(m, s, FAULT_ROUNDING, mode);
  for (u32 i = 0; i < s->detail; i += 16)
    LANES_AT(uint16_t, AT(0), i) = lanes_to_bf16(LANES_AT(float, AT(1), i), mode);
}

/* And here it is the first. */
STEP(floor_bf16) {
  LANES_AT(int32_t, AT(0), 0) = lanes_floor_bf16(LANES_AT(uint16_t, AT(1), s->detail), WORD(2));
}
