/* Block floating point. A register holds 64 mantissas, and then an exponent for each eight. */

typedef float eight_floats __attribute__((ext_vector_type(8), aligned(4)));

/* `detail` is the number of lanes that share an exponent. */
STEP(to_blocks) {
  u32 mode = WORD(2), size = s->detail;
  if (!lanes_is_rounding_mode(mode)) return refuse(m, s, FAULT_ROUNDING, mode);
  u8 *out = AT(0), exponent;
  for (u32 first = 0; first < 64; first += size) {
    LANES_SIXTEEN(float) floats = 0;
    floats.lo = *(const eight_floats *)((const float *)AT(1) + first);
    if (size == 16) floats = LANES_AT(float, AT(1), first);
    LANES_SIXTEEN(int8_t) mantissas = lanes_to_block(floats, mode, &exponent);
    copy(out + first, &mantissas, 8), out[64 + first / 8] = exponent;
    if (size == 16) copy(out + first, &mantissas, 16), out[64 + first / 8 + 1] = exponent;
  }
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
