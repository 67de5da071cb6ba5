/* Block floating point. A register holds 64 mantissas, and then an exponent for each eight. */

INLINE void to_blocks(u8 *restrict out, const u8 *in, u32 size, u32 mode) {
  u8 exponents[8];
#define PART(n) lanes_to_blocks(LANES_AT(float, in, 16 * n), size, mode, exponents + 2 * n)
  int8_t __attribute__((ext_vector_type(64))) all;
  all.lo.lo = PART(0), all.lo.hi = PART(1), all.hi.lo = PART(2), all.hi.hi = PART(3);
  LINE(out) = (line)all;
  copy(out + 64, exponents, 8);
}

/* `detail` is the number of lanes that share an exponent. The usual modes get code of their own. */
STEP(to_blocks) {
  u32 mode = WORD(2), size = s->detail;
  if (size == 8 && mode == LANES_FLOOR) to_blocks(AT(0), AT(1), 8, LANES_FLOOR);
  else if (size == 8 && mode == LANES_NEAREST_EVEN) to_blocks(AT(0), AT(1), 8, LANES_NEAREST_EVEN);
  else if (lanes_is_rounding_mode(mode)) to_blocks(AT(0), AT(1), size, mode);
  else refuse(m, s, FAULT_ROUNDING, mode);
}

STEP(from_blocks) {
  const u8 *in = AT(1);
  for (u32 i = 0; i < 64; i++)
    ((float *)AT(0))[i] = (int8_t)in[i] * lanes_power_of_two(in[64 + i / 8] - LANES_BLOCK_BIAS);
}

/* An exponent goes with its eight mantissas, so these must stay together. */
STEP(shuffle_blocks) {
  u32 mode = WORD(3) & 63;
  if (mode >= SHUFFLE_MODES || LANES_SHUFFLES[mode].bits < 64) return refuse(m, s, FAULT_MODE, mode);
  shuffle(AT(0), AT(1), AT(2), mode);
  for (u32 block = 0; block < 8; block++) {
    u32 from = shuffled_from[mode][8 * block] / 8;
    AT(0)[64 + block] = (from < 8 ? AT(1) : AT(2))[64 + from % 8];
  }
}

/* In memory each block is its exponent and then its mantissas. `size` is that of 64 lanes there:
 * 72 bytes in blocks of eight, 68 in blocks of sixteen, or 64 for a plain vector. */
INLINE void unpack_blocks(u8 *restrict held, const u8 *packed, u32 size) {
  if (size == 64) copy(held, packed, 64);
  for (u32 block = 0; size > 64 && block < 8; block++) {
    const u8 *start = packed + (size == 72 ? 9 * block : 17 * (block / 2));
    copy(held + 8 * block, start + 1 + (size == 72 ? 0 : 8 * (block % 2)), 8);
    held[64 + block] = *start;
  }
}

INLINE void pack_blocks(u8 *restrict packed, const u8 *held, u32 size) {
  if (size == 64) copy(packed, held, 64);
  for (u32 block = 0; size > 64 && block < 8; block++) {
    u8 *start = packed + (size == 72 ? 9 * block : 17 * (block / 2));
    copy(start + 1 + (size == 72 ? 0 : 8 * (block % 2)), held + 8 * block, 8);
    if (size == 72 || block % 2 == 0) *start = held[64 + block];
  }
}
