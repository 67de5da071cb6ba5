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

/* The terms of each lane are added in order, `width` lanes at a time. */
#define LANES_SUM_PRODUCTS(s, Sum, width, sums, zero, x, y)                                        \
  for (uint32_t first_lane = 0; first_lane < LANES_SUMS(s); first_lane += width) {                 \
    typedef Sum Group __attribute__((ext_vector_type(width)));                                     \
    uint32_t across = (uint32_t)s.columns * s.channels;                                            \
    uint32_t row = first_lane / across, at = first_lane % across;                                  \
    Group total = (Sum)(zero), from_x = 0, from_y = 0;                                             \
    _Pragma("clang loop unroll(full)") for (uint32_t term = 0; term < s.terms; term++) {           \
      _Pragma("clang loop unroll(full)") for (uint32_t i = 0; i < width; i++) {                    \
        uint32_t down = across < width ? i / across : 0, column = i % across / s.channels;         \
        uint32_t channel = at % s.channels + i % s.channels;                                       \
        from_x[i] = (x)[(row + down) * s.x_row + term * s.x_term + channel];                       \
        from_y[i] = (y)[(at / s.channels + column) * s.y_column + term * s.y_term + channel];      \
      }                                                                                            \
      total += from_x * from_y;                                                                    \
    }                                                                                              \
    __builtin_memcpy(sums + first_lane, &total, sizeof total);                                     \
  }

#define LANES_INTERLEAVE(a, b)                                                                     \
  __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15)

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

/* Sixteen of them, from `first` on. */
LANES_INLINE LANES_SIXTEEN(int32_t)
    lanes_integers(const void *lanes, uint32_t first, uint32_t bits, int is_signed) {
  if (bits == 32) return LANES_AT(int32_t, lanes, first);
  LANES_SIXTEEN(int32_t) found = 0;
  if (bits == 16) found = LANES_CONVERT(LANES_AT(int16_t, lanes, first), int32_t);
  if (bits == 8) found = LANES_CONVERT(LANES_AT(int8_t, lanes, first), int32_t);
  if (bits == 4) {
    int8_t __attribute__((ext_vector_type(8))) pairs;
    __builtin_memcpy(&pairs, (const int8_t *)lanes + first / 2, 8);
    found = LANES_CONVERT(LANES_INTERLEAVE((pairs << 4) >> 4, pairs >> 4), int32_t);
  }
  return found & (is_signed ? -1 : (1 << bits) - 1);
}

/* Processors multiply neighbouring 16-bit integers and add them in one step, which suits a matrix
 * of bytes or less with rows of eight sums. */
LANES_CONSTANT int lanes_adds_in_pairs(lanes_shape s) {
  return s.x_bits <= 8 && s.y_bits <= 8 && s.channels == 1 && s.columns % 8 == 0;
}

LANES_INLINE void lanes_sum_pairs(int32_t *sums, const void *x, const void *y, lanes_shape s,
                                  uint32_t config) {
  typedef int16_t eight_halves __attribute__((ext_vector_type(8), aligned(2), may_alias));
  typedef int32_t eight_words __attribute__((ext_vector_type(8)));
  typedef int32_t pair __attribute__((aligned(2), may_alias));
  int16_t left[LANES_MOST_FACTORS / 4], right[LANES_MOST_FACTORS];
  for (uint32_t i = 0; i < LANES_X_COUNT(s); i += 16)
    LANES_AT(int16_t, left, i) =
        LANES_CONVERT(lanes_integers(x, i, s.x_bits, config & LANES_X_SIGNED), int16_t);
  for (uint32_t i = 0; i < LANES_Y_COUNT(s); i += 16)
    LANES_AT(int16_t, right, i) =
        LANES_CONVERT(lanes_integers(y, i, s.y_bits, config & LANES_Y_SIGNED), int16_t);
  for (uint32_t column = 0; column < s.columns; column += 8) {
    LANES_SIXTEEN(int16_t) paired[16];
#pragma clang loop unroll(full)
    for (uint32_t term = 0; term < s.terms; term += 2) {
      const int16_t *at = right + column * s.y_column + term * s.y_term;
      eight_words across = 0;
#pragma clang loop unroll(full)
      for (uint32_t i = 0; i < 8; i++) across[i] = *(const pair *)(at + i * s.y_column);
      paired[term / 2] = s.y_term == 1 ? (LANES_SIXTEEN(int16_t))across
                                       : LANES_INTERLEAVE(*(const eight_halves *)at,
                                                          *(const eight_halves *)(at + s.y_term));
    }
#pragma clang loop unroll(full)
    for (uint32_t row = 0; row < s.rows; row++) {
      eight_words total = 0;
#pragma clang loop unroll(full)
      for (uint32_t term = 0; term < s.terms; term += 2) {
        eight_words repeated = *(const pair *)(left + row * s.x_row + term);
        LANES_SIXTEEN(int32_t) products = LANES_CONVERT(paired[term / 2], int32_t) *
                                          LANES_CONVERT((LANES_SIXTEEN(int16_t))repeated, int32_t);
        total += products.even + products.odd;
      }
      __builtin_memcpy(sums + row * s.columns + column, &total, sizeof total);
    }
  }
}

LANES_INLINE void lanes_multiply_integers(void *out, const void *x, const void *y,
                                          const void *first, const void *second, lanes_shape s,
                                          uint32_t config) {
  int32_t left[LANES_MOST_FACTORS / 4], right[LANES_MOST_FACTORS], words[LANES_MOST_SUMS];
  if (s.sum_bits == 32 && lanes_adds_in_pairs(s)) {
    lanes_sum_pairs(words, x, y, s, config);
  } else {
    for (uint32_t i = 0; i < LANES_X_COUNT(s); i += 16)
      LANES_AT(int32_t, left, i) = lanes_integers(x, i, s.x_bits, config & LANES_X_SIGNED);
    for (uint32_t i = 0; i < LANES_Y_COUNT(s); i += 16)
      LANES_AT(int32_t, right, i) = lanes_integers(y, i, s.y_bits, config & LANES_Y_SIGNED);
    if (s.sum_bits == 32) LANES_SUM_PRODUCTS(s, uint32_t, 8, words, 0, left, right)
  }
  if (s.sum_bits == 32) {
    LANES_FINISH(lanes_accumulate_32, int32_t, int32_t, out, words, LANES_SUMS(s), first, second,
                 config)
    return;
  }
  int64_t sums[LANES_MOST_SUMS];
  if (s.x_bits == 32 && !(config & LANES_X_SIGNED)) {
    LANES_SUM_PRODUCTS(s, int64_t, 4, sums, 0, (const uint32_t *)x, right)
  } else {
    LANES_SUM_PRODUCTS(s, int64_t, 4, sums, 0, left, right)
  }
  LANES_FINISH(lanes_accumulate_64, int64_t, int64_t, out, sums, LANES_SUMS(s), first, second,
               config)
}

/* Eight complex sums of 64 bits, from a y of 16 bits: each of one product if x has 32, and of two,
 * eight elements apart, if x has 16. A real part's terms are xr yr and xi yi, and an imaginary
 * part's xr yi and xi yr. All are added, but for those that the configuration negates: it has four
 * bits for the real part's, and then four for the other's. */
LANES_INLINE void lanes_multiply_complex(void *out, const void *x, const void *y, const void *first,
                                         const void *second, uint32_t x_bits, uint32_t config) {
  int64_t sums[16] = {0};
  for (uint32_t lane = 0; lane < 16; lane++)
    for (uint32_t term = 0; term < 64 / x_bits; term++) {
      uint32_t at = term / 2 * 16 + (lane & ~1u) + term % 2;
      int64_t left = lanes_integer(x, at, x_bits, config & LANES_X_SIGNED);
      if (!(config & LANES_X_SIGNED)) left = (uint32_t)left;
      int64_t product = left * lanes_integer(y, at ^ lane % 2, 16, config & LANES_Y_SIGNED);
      sums[lane] += config >> (16 + lane % 2 * 4 + term) & 1 ? -product : product;
    }
  LANES_FINISH(lanes_accumulate_64, int64_t, int64_t, out, sums, 16, first, second, config)
}

LANES_INLINE void lanes_multiply_doubles(void *out, const double *x, const double *y,
                                         const void *first, const void *second, lanes_shape s,
                                         uint32_t config) {
  double sums[LANES_MOST_SUMS];
  LANES_SUM_PRODUCTS(s, double, 4, sums, -0.0, x, y)
  LANES_FINISH(lanes_accumulate_floats, double, float, out, sums, LANES_SUMS(s), first, second,
               config)
}

/* One product and one accumulator are rounded once by the processor too. */
#if (defined(__FMA__) || defined(__aarch64__)) && !defined(TW_NUMERICS)
#define LANES_CAN_FUSE 1
#else
#define LANES_CAN_FUSE 0
#endif

/* The sixteen lanes from `i` on. Neither factor is subnormal. */
LANES_INLINE void lanes_fuse(void *out, LANES_SIXTEEN(float) x, LANES_SIXTEEN(float) y,
                             const void *first, uint32_t i, uint32_t config) {
  LANES_SIXTEEN(float) sum = -0.f;
  if (first && !(config & LANES_ZERO_FIRST)) {
    sum = LANES_AT(float, first, i);
    sum = lanes_flush(config & LANES_NEGATE_FIRST ? -sum : sum);
  }
  sum = __builtin_elementwise_fma(config & LANES_NEGATE_PRODUCT ? -x : x, y, sum);
  LANES_AT(float, out, i) = lanes_settle(sum);
}

LANES_INLINE void lanes_multiply_bf16(void *out, const void *x, const void *y, const void *first,
                                      const void *second, lanes_shape s, uint32_t config) {
#if LANES_CAN_FUSE
  if (s.terms == 1 && s.rows == 1 && !second) {
    for (uint32_t i = 0; i < LANES_SUMS(s); i += 16) {
      LANES_SIXTEEN(uint16_t) left = LANES_AT(uint16_t, x, i), right = LANES_AT(uint16_t, y, i);
      lanes_fuse(out, lanes_flush(lanes_from_bf16(left)), lanes_flush(lanes_from_bf16(right)),
                 first, i, config);
    }
    return;
  }
#endif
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

#ifdef __AVX512VNNI__
/* Eight rows by eight columns, each of eight signed bytes in a row. The processor sums products of
 * four unsigned bytes with signed ones, so x is raised by 128, and what that adds is taken off. */
LANES_INLINE void lanes_sum_blocks(int32_t *sums, const void *x, const void *y) {
  typedef LANES_SIXTEEN(int32_t) words;
  typedef unsigned char raised __attribute__((vector_size(64)));
  typedef char bytes __attribute__((vector_size(64)));
  words lift = (int32_t)0x80808080, rows = LANES_AT(int32_t, x, 0) ^ lift;
  words columns = LANES_AT(int32_t, y, 0), fronts, backs;
  fronts.lo = fronts.hi = columns.even, backs.lo = backs.hi = columns.odd;
#define LANES_DOT(sum, a, b) (words) __builtin_ia32_vpdpbusd512(sum, (raised)(a), (bytes)(b))
  words start = -LANES_DOT(LANES_DOT((words)0, lift, fronts), lift, backs);
#pragma clang loop unroll(full)
  for (uint32_t row = 0; row < 8; row += 2) {
    words front, back;
    front.lo = rows[2 * row], front.hi = rows[2 * row + 2];
    back.lo = rows[2 * row + 1], back.hi = rows[2 * row + 3];
    LANES_AT(int32_t, sums, 8 * row) = LANES_DOT(LANES_DOT(start, front, fronts), back, backs);
  }
#undef LANES_DOT
}
#endif

/* Each lane's power of two as a float. False if one that matters is too large or small for that. */
LANES_INLINE int lanes_float_scales(float *scales, const int32_t *words, const uint8_t *of_x,
                                    const uint8_t *of_y, lanes_shape s) {
  typedef LANES_SIXTEEN(int32_t) exponents;
  exponents columns, lost = 0;
#pragma clang loop unroll(full)
  for (uint32_t n = 0; n < 16; n++) columns[n] = of_y[n % s.columns];
  columns += 127 - 2 * LANES_BLOCK_BIAS;
#pragma clang loop unroll(full)
  for (uint32_t i = 0; i < LANES_SUMS(s); i += 16) {
    exponents wanted = columns;
    wanted.lo += of_x[i / s.columns], wanted.hi += of_x[(i + 8) / s.columns];
    exponents kept = __builtin_elementwise_max(wanted, (exponents)1);
    kept = __builtin_elementwise_min(kept, (exponents)254);
    lost |= (kept != wanted) & LANES_AT(int32_t, words, i);
    LANES_AT(int32_t, scales, i) = kept << 23;
  }
  return !__builtin_reduce_or(lost);
}

/* Each factor is its mantissas and then an exponent for each eight of them, as a register holds it.
 * A block of sixteen has its exponent twice. */
LANES_INLINE void lanes_multiply_blocks(void *out, const void *x, const void *y, const void *first,
                                        const void *second, lanes_shape s, uint32_t config) {
  int32_t words[LANES_MOST_SUMS];
  double sums[LANES_MOST_SUMS], scales[LANES_MOST_SUMS];
  const uint8_t *of_x = (const uint8_t *)x + (LANES_X_COUNT(s) + 63) / 64 * 64;
  const uint8_t *of_y = (const uint8_t *)y + (LANES_Y_COUNT(s) + 63) / 64 * 64;
  /* A lane's eight terms are one block of each factor, so they are summed as integers. */
#ifdef __AVX512VNNI__
  if (s.rows == 8 && s.columns == 8 && s.y_term == 1) lanes_sum_blocks(words, x, y);
  else
#endif
    lanes_sum_pairs(words, x, y, s, LANES_X_SIGNED | LANES_Y_SIGNED);
#if LANES_CAN_FUSE
  float powers[LANES_MOST_SUMS];
  if (!second && lanes_float_scales(powers, words, of_x, of_y, s)) {
#pragma clang loop unroll(full)
    for (uint32_t i = 0; i < LANES_SUMS(s); i += 16)
      lanes_fuse(out, LANES_CONVERT(LANES_AT(int32_t, words, i), float), LANES_AT(float, powers, i),
                 first, i, config);
    return;
  }
#endif
  for (uint32_t column = 0; column < s.columns; column++)
    scales[column] = lanes_power_of_two(of_y[column] - LANES_BLOCK_BIAS);
  for (uint32_t row = 0; row < s.rows; row++) {
    double scale = lanes_power_of_two(of_x[row] - LANES_BLOCK_BIAS);
    for (uint32_t column = 0; column < s.columns; column++)
      sums[row * s.columns + column] = words[row * s.columns + column] * (scale * scales[column]);
  }
  LANES_FINISH(lanes_accumulate_floats, double, float, out, sums, LANES_SUMS(s), first, second,
               config)
}
