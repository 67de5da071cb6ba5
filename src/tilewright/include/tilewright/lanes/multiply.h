/* The multiplier. Every shape that it has is one sum of products:
 *
 *   lane (row, column, channel) = sum over term of   x[row * x_row + term * x_term + channel]
 *                                                  * y[column * y_column + term * y_term + channel]
 *
 * That is a matrix product with one channel, an element-wise product with one row and one column,
 * and a convolution with one column and x_row = x_term. The builtin tables list the shapes.
 */

typedef struct lanes_shape {
  uint8_t x_bits, y_bits, sum_bits;
  uint16_t rows, columns, channels, terms, x_row, x_term, y_column, y_term;
} lanes_shape;

enum { LANES_MOST_SUMS = 64, LANES_MOST_FACTORS = 512 };

#define LANES_SUMS(s) ((uint32_t)(s).rows * (s).columns * (s).channels)
#define LANES_X_COUNT(s)                                                                           \
  (((s).rows - 1u) * (s).x_row + ((s).terms - 1u) * (s).x_term + (s).channels)
#define LANES_Y_COUNT(s)                                                                           \
  (((s).columns - 1u) * (s).y_column + ((s).terms - 1u) * (s).y_term + (s).channels)

/* The terms of each lane are added in order. */
#define LANES_SUM_PRODUCTS(s, Sum, sums, zero, x, y)                                               \
  for (uint32_t i = 0; i < LANES_SUMS(s); i++) sums[i] = zero;                                     \
  for (uint32_t row = 0; row < s.rows; row++)                                                      \
    for (uint32_t term = 0; term < s.terms; term++)                                                \
      for (uint32_t i = 0; i < (uint32_t)s.columns * s.channels; i++)                              \
  sums[row * s.columns * s.channels + i] +=                                                        \
      (Sum)x[row * s.x_row + term * s.x_term + i % s.channels] *                                   \
      (Sum)y[i / s.channels * s.y_column + term * s.y_term + i % s.channels]

/* Sixteen lanes in memory, at any address. */
#define LANES_SIXTEEN(type) type __attribute__((ext_vector_type(16)))
#define LANES_UNALIGNED(type)                                                                      \
  typedef LANES_SIXTEEN(type) lanes_unaligned_##type __attribute__((aligned(1), may_alias))
LANES_UNALIGNED(uint16_t);
LANES_UNALIGNED(int32_t);
LANES_UNALIGNED(int64_t);
LANES_UNALIGNED(float);
LANES_UNALIGNED(double);
#define LANES_AT(type, lanes, i) (*(lanes_unaligned_##type *)((type *)(lanes) + (i)))

/* An absent accumulator is a null pointer. */
#define LANES_FINISH(function, Product, Sum, out, sums, count, first, second, config)              \
  for (uint32_t i = 0; i < (count); i += 16) {                                                     \
    LANES_SIXTEEN(Sum) a = 0, b = 0;                                                               \
    if (first) a = LANES_AT(Sum, first, i);                                                        \
    if (second) b = LANES_AT(Sum, second, i);                                                      \
    uint32_t terms = LANES_PRODUCT | (first ? LANES_FIRST : 0) | (second ? LANES_SECOND : 0);      \
    LANES_SIXTEEN(Product) product = LANES_AT(Product, sums, i);                                   \
    LANES_AT(Sum, out, i) = function(product, a, b, terms, config);                                \
  }

/* Integer `index` of `bits` bits. Those of 32 come back signed, whatever `is_signed` says. */
LANES_INLINE int32_t lanes_integer(const void *lanes, uint32_t index, uint32_t bits,
                                   int is_signed) {
  if (bits == 32) return ((const int32_t *)lanes)[index];
  int32_t value = bits == 16 ? ((const int16_t *)lanes)[index]
                  : bits == 8
                      ? ((const int8_t *)lanes)[index]
                      : (int8_t)(((const uint8_t *)lanes)[index / 2] << 4 * (~index & 1)) >> 4;
  return value & (is_signed ? -1 : (1 << bits) - 1);
}

LANES_INLINE void lanes_multiply_integers(void *out, const void *x, const void *y,
                                          const void *first, const void *second, lanes_shape s,
                                          uint32_t config) {
  int32_t left[LANES_MOST_FACTORS / 4], right[LANES_MOST_FACTORS];
  for (uint32_t i = 0; i < LANES_X_COUNT(s); i++)
    left[i] = lanes_integer(x, i, s.x_bits, config & LANES_X_SIGNED);
  for (uint32_t i = 0; i < LANES_Y_COUNT(s); i++)
    right[i] = lanes_integer(y, i, s.y_bits, config & LANES_Y_SIGNED);
  if (s.sum_bits == 32) {
    uint32_t sums[LANES_MOST_SUMS];
    LANES_SUM_PRODUCTS(s, uint32_t, sums, 0, left, right);
    LANES_FINISH(lanes_accumulate_32, int32_t, int32_t, out, sums, LANES_SUMS(s), first, second,
                 config)
    return;
  }
  int64_t sums[LANES_MOST_SUMS];
  if (s.x_bits == 32 && !(config & LANES_X_SIGNED)) {
    LANES_SUM_PRODUCTS(s, int64_t, sums, 0, ((const uint32_t *)x), right);
  } else {
    LANES_SUM_PRODUCTS(s, int64_t, sums, 0, left, right);
  }
  LANES_FINISH(lanes_accumulate_64, int64_t, int64_t, out, sums, LANES_SUMS(s), first, second,
               config)
}

LANES_INLINE void lanes_multiply_doubles(void *out, const double *x, const double *y,
                                         const void *first, const void *second, lanes_shape s,
                                         uint32_t config) {
  double sums[LANES_MOST_SUMS];
  LANES_SUM_PRODUCTS(s, double, sums, -0.0, x, y);
  LANES_FINISH(lanes_accumulate_floats, double, float, out, sums, LANES_SUMS(s), first, second,
               config)
}

LANES_INLINE void lanes_multiply_bf16(void *out, const void *x, const void *y, const void *first,
                                      const void *second, lanes_shape s, uint32_t config) {
  double left[LANES_MOST_FACTORS / 4], right[LANES_MOST_FACTORS / 4];
  for (uint32_t i = 0; i < LANES_X_COUNT(s); i += 16) {
    LANES_SIXTEEN(uint16_t) bits = LANES_AT(uint16_t, x, i);
    LANES_AT(double, left, i) = lanes_factor(bits);
  }
  for (uint32_t i = 0; i < LANES_Y_COUNT(s); i += 16) {
    LANES_SIXTEEN(uint16_t) bits = LANES_AT(uint16_t, y, i);
    LANES_AT(double, right, i) = lanes_factor(bits);
  }
  lanes_multiply_doubles(out, left, right, first, second, s, config);
}

/* Each factor is its mantissas and then an exponent for each eight of them, as a register holds it.
 * A block of sixteen has its exponent twice. */
LANES_INLINE void lanes_multiply_blocks(void *out, const void *x, const void *y, const void *first,
                                        const void *second, lanes_shape s, uint32_t config) {
  double factors[2][LANES_MOST_FACTORS / 4];
  for (int side = 0; side < 2; side++) {
    const uint8_t *bytes = (const uint8_t *)(side ? y : x);
    uint32_t count = side ? LANES_Y_COUNT(s) : LANES_X_COUNT(s);
    for (uint32_t block = 0; block < count / 8; block++) {
      double scale = lanes_power_of_two(bytes[(count + 63) / 64 * 64 + block] - LANES_BLOCK_BIAS);
      for (uint32_t i = 8 * block; i < 8 * block + 8; i++)
        factors[side][i] = (int8_t)bytes[i] * scale;
    }
  }
  lanes_multiply_doubles(out, factors[0], factors[1], first, second, s, config);
}
