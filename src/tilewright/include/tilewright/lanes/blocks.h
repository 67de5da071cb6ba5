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

/* The largest lane of each block of `size`, in all of its lanes. */
LANES_INLINE LANES_SIXTEEN(int32_t) lanes_largest(LANES_SIXTEEN(int32_t) x, uint32_t size) {
#define LANES_MEET(d)                                                                              \
  x = __builtin_elementwise_max(                                                                   \
      x, __builtin_shufflevector(x, x, 0 ^ d, 1 ^ d, 2 ^ d, 3 ^ d, 4 ^ d, 5 ^ d, 6 ^ d, 7 ^ d,     \
                                 8 ^ d, 9 ^ d, 10 ^ d, 11 ^ d, 12 ^ d, 13 ^ d, 14 ^ d, 15 ^ d))
  LANES_MEET(1), LANES_MEET(2), LANES_MEET(4);
  if (size == 16) LANES_MEET(8);
#undef LANES_MEET
  return x;
}

/* Tells the host's estimate of cycles that a core does not branch to where this is called. */
#ifdef __cplusplus
static __attribute__((noinline, unused, nodebug)) void lanes_rarely(void) {
  (void)__builtin_annotation(0, "");
}
#else
LANES_INLINE void lanes_rarely(void) {}
#endif

/* Sixteen lanes in blocks of `size`, with an exponent for each eight. A block takes its largest
 * exponent, or the next if rounding would overflow a mantissa. */
LANES_INLINE LANES_SIXTEEN(int8_t)
    lanes_to_blocks(LANES_SIXTEEN(float) x, uint32_t size, uint32_t mode, uint8_t *exponents) {
  typedef LANES_SIXTEEN(int32_t) words;
  words bits = (words)x, own = bits >> 23 & 255;
  words magnitudes = own != 0 ? (bits & 0x7FFFFF) | 0x800000 : own;
  words numbers = bits < 0 ? -magnitudes : magnitudes, shared = lanes_largest(own, size);
  words mantissas = lanes_mantissas(numbers, shared - own, mode);
  if (__builtin_expect(__builtin_reduce_or(mantissas > 127), 0)) {
    lanes_rarely();
    shared -= lanes_largest(mantissas, size) > 127;
    mantissas = lanes_mantissas(numbers, shared - own, mode);
  }
  exponents[0] = shared[0], exponents[1] = shared[8];
  return LANES_CONVERT(mantissas, int8_t);
}

/* A sparse factor keeps two of each four neighbouring elements of `size` bytes, and its mask has a
 * bit for each byte of the whole. This is where it keeps byte `i`, or -1 if there is no room for
 * it. Of two elements the first takes the lower place, and one alone that of its half. */
LANES_INLINE int lanes_sparse_place(const uint8_t *mask, uint32_t i, uint32_t size) {
  uint32_t group = i - i % (4 * size), element = (i - group) / size, marks = 0;
  for (uint32_t n = 0, at = group + i % size; n < 4; n++, at += size)
    marks |= (mask[at / 8] >> at % 8 & 1) << n;
  uint32_t earlier = __builtin_popcount(marks & ((1 << element) - 1));
  uint32_t place = marks == 1u << element ? element / 2 : earlier;
  return place < 2 ? (int)(group / 2 + place * size + i % size) : -1;
}

LANES_INLINE void lanes_expand_sparse(uint8_t *whole, const uint8_t *data, const uint8_t *mask,
                                      uint32_t bytes, uint32_t size) {
  for (uint32_t i = 0; i < bytes; i++) {
    int place = mask[i / 8] >> i % 8 & 1 ? lanes_sparse_place(mask, i, size) : -1;
    whole[i] = place < 0 ? 0 : data[place];
  }
}

/* Compressed memory has a mask of so many bytes, and then the bytes that it marks, padded to
 * words. This is the length of all that. */
LANES_INLINE uint32_t lanes_compressed_bytes(const uint8_t *memory, uint32_t mask_bytes) {
  uint32_t length = mask_bytes;
  for (uint32_t i = 0; i < mask_bytes; i++) length += __builtin_popcount(memory[i]);
  return (length + 3) & ~3u;
}

/* With a mask of 32 bits, it stands for a plain vector of 32 bytes. */
LANES_INLINE void lanes_read_compressed(uint8_t *whole, const uint8_t *memory) {
  for (uint32_t i = 0, read = 4; i < 32; i++)
    whole[i] = memory[i / 8] >> i % 8 & 1 ? memory[read++] : 0;
}

/* With one of 64 bits, it gives 32 bytes of a sparse factor and their 8 of mask. The result is the
 * length read, or 0 if a group has too many marks. */
LANES_INLINE uint32_t lanes_read_sparse(uint8_t *data, uint8_t *mask, const uint8_t *memory,
                                        uint32_t size) {
  for (uint32_t i = 0; i < 8; i++) mask[i] = memory[i];
  for (uint32_t i = 0; i < 32; i++) data[i] = 0;
  for (uint32_t i = 0, read = 8; i < 64; i++) {
    if (!(mask[i / 8] >> i % 8 & 1)) continue;
    int place = lanes_sparse_place(mask, i, size);
    if (place < 0) return 0;
    data[place] = memory[read++];
  }
  return lanes_compressed_bytes(memory, 8);
}
