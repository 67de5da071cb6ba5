/* The two packed kinds of factor: block floating point, and sparse matrices. */

/* In bfp16 a block of 8 or 16 signed bytes shares an exponent. A value is its mantissa times
 * 2^(exponent - 133). */
enum { LANES_BLOCK_BIAS = 133 };

LANES_GENERIC VECTOR(int32_t)
    lanes_mantissas(VECTOR(int32_t) numbers, VECTOR(int32_t) below_shared, uint32_t mode) {
  /* From 30 places on only the sign, and whether any bit is set, decide. */
  VECTOR(int32_t) shift = __builtin_elementwise_min(below_shared + 17, (VECTOR(int32_t))30);
  VECTOR(int32_t) dropped = ((VECTOR(int32_t))1 << shift) - 1, kept = numbers >> shift;
  int32_t by_sign = mode >> 1 & 1, by_parity = mode >> 2 & 1, reversed = mode & 1;
  VECTOR(int32_t) up = ((numbers >> 31 & by_sign) | (kept & by_parity)) ^ reversed;
  VECTOR(int32_t) bias = mode & 8 ? (dropped >> 1) + up : -up & dropped;
  return kept + (((numbers & dropped) + bias) >> shift);
}

/* One block; further lanes of zeros change nothing. It takes its largest exponent, or the next if
 * rounding would overflow a mantissa. */
LANES_GENERIC VECTOR(int8_t) lanes_to_block(VECTOR(float) x, uint32_t mode, uint8_t *exponent) {
  VECTOR(int32_t) bits = (VECTOR(int32_t))x, own = bits >> 23 & 255;
  VECTOR(int32_t) magnitudes = own != 0 ? (bits & 0x7FFFFF) | 0x800000 : own;
  VECTOR(int32_t) numbers = bits < 0 ? -magnitudes : magnitudes;
  int32_t shared = __builtin_reduce_max(own);
  VECTOR(int32_t) mantissas = lanes_mantissas(numbers, shared - own, mode);
  if (__builtin_expect(__builtin_reduce_or(mantissas > 127), 0))
    mantissas = lanes_mantissas(numbers, ++shared - own, mode);
  *exponent = shared;
  return CONVERT(mantissas, int8_t);
}

/* A sparse factor keeps two of each four neighbouring elements. Its mask has a bit for each byte of
 * the whole, and `data` the marked bytes of each group of `4 * size`, from the group's start. */
LANES_INLINE void lanes_expand_sparse(uint8_t *whole, const uint8_t *data, const uint8_t *mask,
                                      uint32_t bytes, uint32_t size) {
  for (uint32_t group = 0; group < bytes; group += 4 * size)
    for (uint32_t i = group, used = 0; i < group + 4 * size; i++)
      whole[i] = mask[i / 8] >> i % 8 & 1 && used < 2 * size ? data[group / 2 + used++] : 0;
}

/* In memory, each 64 bytes of the whole are a mask of 64 bits and then the bytes that it marks,
 * padded to words. This gives 32 bytes of data and 8 of mask, and returns how many it read, or 0 if
 * a group has too many marks. */
LANES_INLINE uint32_t lanes_read_sparse(uint8_t *data, uint8_t *mask, const uint8_t *memory,
                                        uint32_t size) {
  uint32_t read = 8;
  for (uint32_t i = 0; i < 8; i++) mask[i] = memory[i];
  for (uint32_t i = 0; i < 32; i++) data[i] = 0;
  for (uint32_t group = 0; group < 64; group += 4 * size)
    for (uint32_t i = group, used = 0; i < group + 4 * size; i++) {
      if (!(mask[i / 8] >> i % 8 & 1)) continue;
      if (used == 2 * size) return 0;
      data[group / 2 + used++] = memory[read++];
    }
  return (read + 3) & ~3u;
}
