/* The multiplier and the accumulators' adder.
 *
 * Operands: result <- configuration, first accumulator, second accumulator, x, y. `detail` says
 * which of the three terms the instruction has, and which it negates.
 */

/* The configuration word. Bits 1 to 7 choose the widths and the shape. */
enum {
  ZERO_FIRST = 1,
  Y_SIGNED = 1 << 8,
  X_SIGNED = 1 << 9,
  SHIFT_FIRST = 1 << 10,
  NEGATE_PRODUCT = 1 << 11,
  NEGATE_FIRST = 1 << 12,
  NEGATE_SECOND = 1 << 13,
};
enum { ACC32, ACC64, ACCFLOAT };
#define MODE(accumulator, factors, variant) (accumulator | factors << 2 | variant << 4)

typedef struct factors {
  int32_t x[64], y[128];
  int64_t sum[32];
} factors;

INLINE void unpack_factors(factors *f, const u8 *x, const u8 *y, u32 setting, u32 x_bits,
                           u32 y_bits) {
  for (u32 i = 0; i < 512 / x_bits; i++) f->x[i] = lane(x, i, x_bits, setting & X_SIGNED);
  for (u32 i = 0; i < 512 / y_bits; i++) f->y[i] = lane(y, i, y_bits, setting & Y_SIGNED);
}

INLINE void matrix(factors *f, u32 rows, u32 depth, u32 columns) {
  for (u32 row = 0; row < rows; row++)
    for (u32 column = 0; column < columns; column++) {
      int64_t sum = 0;
      for (u32 k = 0; k < depth; k++)
        sum += (int64_t)f->x[row * depth + k] * f->y[k * columns + column];
      f->sum[row * columns + column] = sum;
    }
}

INLINE void elementwise(factors *f, u32 lanes, u32 terms) {
  for (u32 i = 0; i < lanes; i++)
    f->sum[i] =
        (int64_t)f->x[i] * f->y[i] + (terms > 1 ? (int64_t)f->x[lanes + i] * f->y[lanes + i] : 0);
}

/* Channels are interleaved in the data, the taps and the result. */
INLINE void convolution(factors *f, u32 lanes, u32 taps, u32 channels) {
  for (u32 i = 0; i < lanes * channels; i++) {
    int64_t sum = 0;
    for (u32 k = 0; k < taps; k++)
      sum += (int64_t)f->x[i + k * channels] * f->y[k * channels + i % channels];
    f->sum[i] = sum;
  }
}

/* An unsigned factor of 32 bits was taken as signed, which leaves each product 2^32 y short. */
static void mend_unsigned(factors *f) {
  for (u32 i = 0; i < 16; i++)
    for (u32 k = 0; k < 2; k++)
      if (f->x[i / 4 * 2 + k] < 0) f->sum[i] += f->y[4 * k + i % 4] * (1ll << 32);
}

static int multiply(factors *restrict f, const u8 *x, const u8 *y, u32 setting) {
#define SHAPE(mode, x_bits, y_bits, product)                                                       \
  case mode: unpack_factors(f, x, y, setting, x_bits, y_bits), product; return 1
  switch (setting >> 1 & 0x7F) {
    SHAPE(MODE(ACC32, 0, 0), 8, 4, matrix(f, 4, 16, 8));
    SHAPE(MODE(ACC32, 1, 0), 8, 8, matrix(f, 4, 8, 8));
    SHAPE(MODE(ACC32, 1, 1), 8, 8, elementwise(f, 32, 2));
    SHAPE(MODE(ACC32, 1, 2), 8, 8, convolution(f, 4, 4, 8));
    SHAPE(MODE(ACC32, 1, 3), 8, 8, convolution(f, 8, 8, 4));
    SHAPE(MODE(ACC32, 1, 4), 8, 8, convolution(f, 32, 8, 1));
    SHAPE(MODE(ACC32, 2, 0), 16, 8, matrix(f, 4, 4, 8));
    SHAPE(MODE(ACC32, 3, 0), 16, 16, matrix(f, 4, 2, 8));
    SHAPE(MODE(ACC32, 3, 1), 16, 16, elementwise(f, 32, 1));
    SHAPE(MODE(ACC64, 0, 0), 32, 16,
          (matrix(f, 4, 2, 4), setting & X_SIGNED ? (void)0 : mend_unsigned(f)));
    SHAPE(MODE(ACC64, 2, 0), 16, 8, matrix(f, 2, 8, 8));
    SHAPE(MODE(ACC64, 2, 1), 16, 8, matrix(f, 4, 8, 4));
    SHAPE(MODE(ACC64, 3, 0), 16, 16, matrix(f, 2, 4, 8));
    SHAPE(MODE(ACC64, 3, 1), 16, 16, matrix(f, 4, 4, 4));
    SHAPE(MODE(ACC64, 3, 2), 16, 16, elementwise(f, 16, 2));
    SHAPE(MODE(ACC64, 3, 3), 16, 16, convolution(f, 16, 4, 1));
  default: return 0;
  }
}

/* The configuration's negations reverse the instruction's own. */
INLINE int weight(const step *s, u32 setting, u32 term, u32 negation) {
  if (!(s->detail & term) || (term == TERM_FIRST && setting & ZERO_FIRST)) return 0;
  return !(s->detail & term << TERM_NEGATED) == !(setting & negation) ? 1 : -1;
}

#define WEIGHTS                                                                                    \
  u32 setting = WORD(1);                                                                           \
  int of_first = weight(s, setting, TERM_FIRST, NEGATE_FIRST);                                     \
  int of_second = weight(s, setting, TERM_SECOND, NEGATE_SECOND);                                  \
  int of_product = weight(s, setting, TERM_PRODUCT, NEGATE_PRODUCT)

#define ADD_TERM(type, count, factor, value)                                                       \
  if (factor > 0)                                                                                  \
    for (u32 i = 0; i < count; i++) ((type *)out)[i] += value;                                     \
  else if (factor)                                                                                 \
    for (u32 i = 0; i < count; i++) ((type *)out)[i] -= value

#define ADD_TERMS(type, count)                                                                     \
  ADD_TERM(type, count, of_product, (type)f.sum[i]);                                               \
  ADD_TERM(type, count, of_first, ((const type *)first)[i] << shift);                              \
  ADD_TERM(type, count, of_second, ((const type *)second)[i])

STEP(accumulate) {
  WEIGHTS;
  factors f;
  u32 shift = setting & SHIFT_FIRST ? 16 : 0, width = setting >> 1 & 3;
  if (width > ACC64 || (of_product && !multiply(&f, AT(4), AT(5), setting)))
    return refuse(m, s, FAULT_MODE, setting);
  u8 *restrict out = fill(AT(0), 0, 128);
  const u8 *first = AT(2), *second = AT(3);
  if (width == ACC32) {
    ADD_TERMS(u32, 32);
  } else {
    ADD_TERMS(u64, 16);
  }
}

/* The floating-point unit takes and gives no subnormal numbers. */
INLINE float flushed(u32 bits) { return from_bits(bits & 0x7F800000 ? bits : bits & 0x80000000); }

STEP(accumulate_floats) {
  WEIGHTS;
  double sum[16], x[32], y[32];
  u32 mode = setting >> 1 & 0x7F;
  if (of_product && mode != MODE(ACCFLOAT, 3, 0) && mode != MODE(ACCFLOAT, 3, 1))
    return refuse(m, s, FAULT_MODE, setting);
  for (u32 i = 0; of_product && i < 32; i++) {
    x[i] = of_product * flushed((u32)((const u16 *)AT(4))[i] << 16);
    y[i] = flushed((u32)((const u16 *)AT(5))[i] << 16);
  }
  for (u32 i = 0; i < 16; i++) sum[i] = -0.0;
  if (of_product && mode == MODE(ACCFLOAT, 3, 1))
    for (u32 i = 0; i < 16; i++) sum[i] = x[i] * y[i] + x[16 + i] * y[16 + i];
  else if (of_product)
    for (u32 k = 0; k < 8; k++)
      for (u32 i = 0; i < 16; i++) sum[i] += x[i / 4 * 8 + k] * y[4 * k + i % 4];
  for (u32 i = 0; of_first && i < 16; i++) sum[i] += of_first * flushed(((const u32 *)AT(2))[i]);
  for (u32 i = 0; of_second && i < 16; i++) sum[i] += of_second * flushed(((const u32 *)AT(3))[i]);
  for (u32 i = 0; i < 16; i++)
    ((float *)AT(0))[i] = flushed(__builtin_bit_cast(u32, (float)sum[i]));
}

STEP(clear) { fill(AT(0), 0, 128); }
