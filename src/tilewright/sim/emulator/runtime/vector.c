/* The vector unit's adder, comparator and permuter. `detail` is the width of a lane in bits. */

INLINE void set_lane(u8 *bytes, u32 index, u32 bits, u64 value) {
  switch (bits) {
  case 8: bytes[index] = value; break;
  case 16: ((u16 *)bytes)[index] = value; break;
  case 32: ((u32 *)bytes)[index] = value; break;
  default: ((u64 *)bytes)[index] = value;
  }
}

/* Operands: a vector and a mask of flags <- two vectors and a word, which is a sign or a mask. */
#define LANEWISE(value, flag) MASKED(0, value, flag)
#define MASKED(is_mask, value, flag)                                                               \
  u8 *restrict out = AT(0);                                                                        \
  const u8 *first = AT(2), *second = AT(3);                                                        \
  u64 flags = 0, word = is_mask && s->detail == 8 ? *(const u64 *)AT(4) : WORD(4);                 \
  switch (s->detail) {                                                                             \
  case 8: EACH_LANE(8, value, flag); break;                                                        \
  case 16: EACH_LANE(16, value, flag); break;                                                      \
  default: EACH_LANE(32, value, flag);                                                             \
  }                                                                                                \
  *(u64 *)AT(1) = flags

#define EACH_LANE(bits, value, flag)                                                               \
  for (u32 i = 0; i < 512 / bits; i++) {                                                           \
    int64_t a = lane(first, i, bits, word & 1), b = lane(second, i, bits, word & 1);               \
    set_lane(out, i, bits, value), flags |= (u64)(flag) << i;                                      \
  }

STEP(vadd) { LANEWISE(a + b, 0); }
STEP(vaddsub) { MASKED(1, word >> i & 1 ? a - b : a + b, 0); }
STEP(vsel) { MASKED(1, word >> i & 1 ? b : a, 0); }
STEP(vband) { LANEWISE(a & b, 0); }
STEP(vbor) { LANEWISE(a | b, 0); }
STEP(vsub_lt) { LANEWISE(a - b, a < b); }
STEP(vsub_ge) { LANEWISE(a - b, a >= b); }
STEP(vmax_lt) { LANEWISE(a < b ? b : a, a < b); }
STEP(vmin_ge) { LANEWISE(a >= b ? b : a, a >= b); }
STEP(vmaxdiff_lt) { LANEWISE(a < b ? 0 : a - b, a < b); }
STEP(vabs_gtz) { LANEWISE(a < 0 ? -a : a, a > 0); }
STEP(vneg_gtz) { LANEWISE(-a, a > 0); }
STEP(vbneg_ltz) { LANEWISE(~a, a < 0); }
STEP(veqz) { LANEWISE(0, a == 0); }

INLINE float from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }

/* Takes the second operand's lane where the flag is set. `detail` chooses >= rather than <. */
STEP(compare_bf16) {
  const u16 *first = (const u16 *)AT(2), *second = (const u16 *)AT(3);
  u64 flags = 0;
  for (u32 i = 0; i < 32; i++) {
    float a = from_bits((u32)first[i] << 16), b = from_bits((u32)second[i] << 16);
    u64 flag = s->detail ? a >= b : a < b;
    ((u16 *)AT(0))[i] = flag ? second[i] : first[i], flags |= flag << i;
  }
  *(u64 *)AT(1) = flags;
}

/* Single lanes */

STEP(vinsert) {
  copy(AT(0), AT(1), 64);
  set_lane(AT(0), WORD(2) % (512 / s->detail), s->detail, lane(AT(3), 0, s->detail, 0));
}

STEP(vpush_lo) {
  u32 size = s->detail / 8;
  copy(AT(0), AT(2), size), copy(AT(0) + size, AT(1), 64 - size);
}

STEP(vpush_hi) {
  u32 size = s->detail / 8;
  copy(AT(0), AT(1) + size, 64 - size), copy(AT(0) + 64 - size, AT(2), size);
}

/* Shifts two vectors down by bytes. Each operand gives one run of them. */
STEP(vshift) {
  u8 both[192] = {0};
  u32 amount = WORD(3), step = WORD(4);
  if (step > 4 || (step && amount > 64)) return refuse(m, s, FAULT_MODE, step);
  copy(both, AT(1), 64), copy(both + 64, AT(2), 64);
  copy(AT(0), both + lanes_shift_source(0, amount, 0), 64);
  if (step) copy(AT(0), both + lanes_shift_source(step, amount, 0), 64 - amount);
}

/* The source of each byte by mode, worked out when a core first runs. */
static u8 shuffled_from[SHUFFLE_MODES][64];

static void tabulate_shuffles(void) {
  for (u32 mode = 0; mode < SHUFFLE_MODES; mode++)
    for (u32 i = 0; i < 64; i++) shuffled_from[mode][i] = lanes_shuffle_source(mode, i);
}

typedef u8 line __attribute__((vector_size(64), aligned(1)));
#define LINE(bytes) (*(line *)(bytes))

#ifdef __AVX512BW__
/* Bytes of `first` and `second`, by their places. The processor can only choose pairs of them. */
INLINE line bytes_at(line first, line second, line places) {
  typedef u16 pairs __attribute__((vector_size(64)));
#define ONE_OF_EACH_PAIR(at)                                                                       \
  ((pairs)__builtin_ia32_vpermi2varhi512((pairs)first, (at) >> 1, (pairs)second) >> 8 * ((at) & 1))
  return (line)((ONE_OF_EACH_PAIR((pairs)places) & 255) | ONE_OF_EACH_PAIR((pairs)places >> 8) << 8);
}
#endif

INLINE void shuffle(u8 *restrict out, const u8 *first, const u8 *second, u32 mode) {
#ifdef __AVX512BW__
  LINE(out) = bytes_at(LINE(first), LINE(second), LINE(shuffled_from[mode]));
  return;
#endif
  u8 both[128];
  copy(both, first, 64), copy(both + 64, second, 64);
#define IN_RUNS_OF(size)                                                                           \
  for (u32 i = 0; i < 64; i += size) copy(out + i, both + shuffled_from[mode][i], size);           \
  return
  switch (LANES_SHUFFLES[mode].bits) {
  case 8: IN_RUNS_OF(1);
  case 16: IN_RUNS_OF(2);
  case 32: IN_RUNS_OF(4);
  case 64: IN_RUNS_OF(8);
  default: IN_RUNS_OF(16);
  }
}

STEP(vshuffle) {
  u32 mode = WORD(3) & 63;
  if (mode >= SHUFFLE_MODES) return refuse(m, s, FAULT_MODE, mode);
  shuffle(AT(0), AT(1), AT(2), mode);
}

/* Four look-ups, of entries of `constant` bytes. `detail` is the lane of the first address. */
STEP(look_up) {
  for (u32 i = 0; i < 4; i++) {
    u32 address = ((u32 *)AT(1))[s->detail + i] & ADDRESS_MASK;
    address = lanes_table_address(address, i, s->constant, TABLE_RUN);
    step access = {.address = s->address, .detail = 8 | LOOK_UP_POINTER << 16};
    m->reach[LOOK_UP_POINTER][0].anchored = 0;
    ((u64 *)AT(0))[i] = *(const u64 *)located(m, &access, address & ~7u) >> 8 * (address % 8);
  }
}
