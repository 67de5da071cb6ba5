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

/* A quarter of an accumulator. */
typedef u32 narrow_sums __attribute__((vector_size(32), aligned(4)));
typedef int64_t wide_sums __attribute__((vector_size(32), aligned(4)));
typedef int32_t four_factors __attribute__((vector_size(16), aligned(4)));

typedef struct factors {
  int32_t x[64], y[128];
  union {
    u32 narrow[32];
    int64_t wide[16];
  };
} factors;

INLINE void unpack(int32_t *restrict lanes, const u8 *bytes, u32 bits, u32 is_signed) {
  int32_t kept = is_signed || bits == 32 ? -1 : (1 << bits % 32) - 1;
  for (u32 i = 0; i < 512 / bits; i++) lanes[i] = (int32_t)lane(bytes, i, bits, 1) & kept;
}

INLINE wide_sums widened(const int32_t *lanes) {
  return __builtin_convertvector(*(const four_factors *)lanes, wide_sums);
}

/* Four rows by eight columns. */
INLINE void narrow_matrix(factors *f, u32 depth) {
  for (u32 row = 0; row < 4; row++) {
    narrow_sums sum = {0};
    for (u32 k = 0; k < depth; k++) sum += (u32)f->x[row * depth + k] * ((narrow_sums *)f->y)[k];
    ((narrow_sums *)f->narrow)[row] = sum;
  }
}

/* The factors of 32 bits were taken as signed, so an unsigned one is cut back to its `low_bits`. */
INLINE void wide_matrix(factors *f, u32 depth, u32 columns, int64_t low_bits) {
#pragma clang loop unroll(full)
  for (u32 first = 0; first < 16; first += 4) {
    wide_sums sum = {0};
    for (u32 k = 0; k < depth; k++)
      sum += (f->x[first / columns * depth + k] & low_bits) *
             widened(f->y + k * columns + first % columns);
    *(wide_sums *)(f->wide + first) = sum;
  }
}

/* Two products of 4x4 matrices, whose elements alternate. */
INLINE void matrix_pair(factors *f) {
  for (u32 i = 0; i < 32; i++) {
    f->narrow[i] = 0;
    for (u32 k = 0; k < 4; k++) f->narrow[i] += f->x[(i & 25) + 2 * k] * f->y[8 * k + i % 8];
  }
}

/* Lane i is the sum over k of x[i + k * stride] * y[i % channels + k * stride]. With a channel for
 * each lane that is an elementwise product, and with as many as the stride a convolution. */
INLINE void sliding(factors *f, u32 lanes, u32 terms, u32 stride, u32 channels) {
  for (u32 i = 0; i < lanes; i++) {
    int64_t sum = 0;
    for (u32 k = 0; k < terms; k++)
      sum += (int64_t)f->x[i + k * stride] * f->y[i % channels + k * stride];
    if (lanes == 16) f->wide[i] = sum;
    else f->narrow[i] = (u32)sum;
  }
}

INLINE int multiply(factors *restrict f, const u8 *x, const u8 *y, u32 setting) {
#define SHAPE(mode, x_bits, y_bits, product)                                                       \
  case mode:                                                                                       \
    unpack(f->x, x, x_bits, setting &X_SIGNED), unpack(f->y, y, y_bits, setting &Y_SIGNED);        \
    return product, 1
  switch (setting >> 1 & 0x7F) {
    SHAPE(MODE(ACC32, 0, 0), 8, 4, narrow_matrix(f, 16));
    SHAPE(MODE(ACC32, 1, 0), 8, 8, narrow_matrix(f, 8));
    SHAPE(MODE(ACC32, 1, 1), 8, 8, sliding(f, 32, 2, 32, 32));
    SHAPE(MODE(ACC32, 1, 2), 8, 8, sliding(f, 32, 4, 8, 8));
    SHAPE(MODE(ACC32, 1, 3), 8, 8, sliding(f, 32, 8, 4, 4));
    SHAPE(MODE(ACC32, 1, 4), 8, 8, sliding(f, 32, 8, 1, 1));
    SHAPE(MODE(ACC32, 2, 0), 16, 8, narrow_matrix(f, 4));
    SHAPE(MODE(ACC32, 2, 1), 16, 8, matrix_pair(f));
    SHAPE(MODE(ACC32, 3, 0), 16, 16, narrow_matrix(f, 2));
    SHAPE(MODE(ACC32, 3, 1), 16, 16, sliding(f, 32, 1, 32, 32));
    SHAPE(MODE(ACC64, 0, 0), 32, 16, wide_matrix(f, 2, 4, setting & X_SIGNED ? -1ll : UINT32_MAX));
    SHAPE(MODE(ACC64, 2, 0), 16, 8, wide_matrix(f, 8, 8, -1));
    SHAPE(MODE(ACC64, 2, 1), 16, 8, wide_matrix(f, 8, 4, -1));
    SHAPE(MODE(ACC64, 3, 0), 16, 16, wide_matrix(f, 4, 8, -1));
    SHAPE(MODE(ACC64, 3, 1), 16, 16, wide_matrix(f, 4, 4, -1));
    SHAPE(MODE(ACC64, 3, 2), 16, 16, sliding(f, 16, 2, 16, 16));
    SHAPE(MODE(ACC64, 3, 3), 16, 16, sliding(f, 16, 4, 1, 1));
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

typedef u64 wrapping_sums __attribute__((vector_size(32), aligned(4)));

#define ADD_TERM(weight, term) sum = weight > 0 ? sum + (term) : weight ? sum - (term) : sum

#define ADD_TERMS(type)                                                                            \
  for (u32 i = 0; i < 4; i++) {                                                                    \
    type sum = {0};                                                                                \
    ADD_TERM(of.product, ((const type *)f->narrow)[i]);                                            \
    ADD_TERM(of.first, ((const type *)first)[i] << shift);                                         \
    ADD_TERM(of.second, ((const type *)second)[i]);                                                \
    ((type *)out)[i] = sum;                                                                        \
  }

typedef struct weights {
  int product, first, second;
} weights;

INLINE void add_terms(u8 *out, const factors *f, const u8 *first, const u8 *second, weights of,
                      u32 shift, u32 width) {
  if (width == ACC32) {
    ADD_TERMS(narrow_sums);
  } else {
    ADD_TERMS(wrapping_sums);
  }
}

STEP(accumulate) {
  WEIGHTS;
  factors f;
  u32 shift = setting & SHIFT_FIRST ? 16 : 0, width = setting >> 1 & 3;
  if (width > ACC64 || (of_product && !multiply(&f, AT(4), AT(5), setting)))
    return refuse(m, s, FAULT_MODE, setting);
  if (of_product == 1 && of_first == 1 && !of_second && !shift) /* Most are, and this is quicker. */
    add_terms(AT(0), &f, AT(2), NULL, (weights){1, 1, 0}, 0, width);
  else add_terms(AT(0), &f, AT(2), AT(3), (weights){of_product, of_first, of_second}, shift, width);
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
