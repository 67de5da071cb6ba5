/* The multiplier and the accumulators' adder. EACH_PRODUCT lists the builtin table's shapes. */

enum { KIND_OF_FACTORS = FACTORS_FLOATS | FACTORS_BLOCKS | FACTORS_SPARSE };
enum { LONG_FACTORS = FACTORS_LONG_X | FACTORS_LONG_Y };
/* Bits 1 and 2 of the configuration. */
enum { SUMS_OF_32_BITS, SUMS_OF_64_BITS };

enum { BOTH_SIGNED = LANES_X_SIGNED | LANES_Y_SIGNED };
enum { UNUSUAL = LANES_ZERO_FIRST | LANES_SHIFT_FIRST | LANES_NEGATE_PRODUCT | LANES_NEGATE_FIRST };

#define plain_sum(none, a, b, ...) lanes_accumulate_floats(none, a, b, LANES_FIRST | LANES_SECOND, 0)

/* The lanes from byte `start` on, to which no product is added. */
static void add_sums(const operation *o, u32 start) {
  u8 *out = o->out;
  u32 end = o->detail >> 16, config = o->config;
  u32 terms = (o->first ? LANES_FIRST : 0) | (o->second ? LANES_SECOND : 0);
  const u8 *first = o->first ? o->first : o->out, *second = o->second ? o->second : first;
#define ADD(function, type)                                                                        \
  for (u32 i = start / sizeof(type); i < end / sizeof(type); i += 16)                              \
  LANES_AT(type, out, i) =                                                                         \
      function(0, LANES_AT(type, first, i), LANES_AT(type, second, i), terms, config)
  u32 is_plain = o->first && o->second && !(o->config & (UNUSUAL | LANES_NEGATE_SECOND));
  if (o->detail & FACTORS_FLOATS && is_plain) ADD(plain_sum, float);
  else if (o->detail & FACTORS_FLOATS) ADD(lanes_accumulate_floats, float);
  else if ((o->config >> 1 & 3) == SUMS_OF_32_BITS) ADD(lanes_accumulate_32, int32_t);
  else ADD(lanes_accumulate_64, int64_t);
}

/* A factor as its shape reads it, if that is not as the register holds it: a single vector is
 * followed by zeros, and a sparse one gets its zeros back. */
static const u8 *expanded(u8 *room, const u8 *held, u32 bytes, u32 sparse_element) {
  fill(room, 0, 256);
  if (sparse_element) lanes_expand_sparse(room, held, held + bytes, 2 * bytes, sparse_element);
  else copy(room, held, bytes);
  return room;
}

/* `x_bytes` and `y_bytes` are those of the vectors that the shape reads. The commonest
 * configuration gets code of its own. It returns the number of products. */
#define DEFINE_PRODUCT(name, function, x_bytes, y_bytes, sparse_element, ...)                      \
  static __attribute__((noinline)) u32 name(const operation *o) {                                  \
    const lanes_shape shape = __VA_ARGS__;                                                         \
    const u8 *x = o->x, *y = o->y;                                                                 \
    u8 room[2][256];                                                                               \
    if (x_bytes > 64 && !(o->detail & FACTORS_LONG_X)) x = expanded(room[0], x, 64, 0);            \
    if (sparse_element || (y_bytes > 64 && !(o->detail & FACTORS_LONG_Y)))                         \
      y = expanded(room[1], y, o->detail & FACTORS_LONG_Y ? 128 : 64, sparse_element);             \
    if (!sparse_element && o->first && !o->second && !(o->config & UNUSUAL) &&                     \
        (o->config & BOTH_SIGNED) == BOTH_SIGNED)                                                  \
      function(o->out, x, y, o->first, NULL, shape, BOTH_SIGNED);                                  \
    else function(o->out, x, y, o->first, o->second, shape, o->config);                            \
    u32 done = LANES_SUMS(shape) * shape.sum_bits / 8;                                             \
    if (done < o->detail >> 16) add_sums(o, done);                                                 \
    return LANES_SUMS(shape) * shape.terms;                                                        \
  }
EACH_PRODUCT(DEFINE_PRODUCT)

/* Where x has 32 bits, each term takes two multipliers, and so two of the bits that negate. */
static u32 multiply_complex(machine *m, const step *s, const operation *o, u32 key) {
  u32 x_bits = COMPLEX_X_BITS(key), is_whole = !((o->config ^ o->config >> 2) & 0x330000);
  if (!x_bits || (x_bits == 32 && !is_whole))
    return refuse(m, s, FAULT_MODE, o->config ^ negations_of(s)), 0;
  lanes_multiply_complex(o->out, o->x, o->y, o->first, o->second, x_bits, o->config);
  return 16 * 64 / x_bits;
}

static void multiply(machine *m, const step *s, const operation *o) {
  u32 setting = o->config ^ negations_of(s);
  if (!(o->detail & TERM_PRODUCT)) {
    if (o->detail & FACTORS_FLOATS || (setting >> 1 & 3) <= SUMS_OF_64_BITS) return add_sums(o, 0);
    return refuse(m, s, FAULT_MODE, setting);
  }
  u32 key = (o->detail & KIND_OF_FACTORS) | (setting >> 1 & 0x7F);
#define CHOOSE(key, for_short, for_long)                                                           \
  case key: products = o->detail & LONG_FACTORS ? for_long(o) : for_short(o); break;
  u32 products = 0;
  switch (setting & LANES_NEGATE_TERMS ? ~0u : key) {
    EACH_MODE(CHOOSE)
  default: products = multiply_complex(m, s, o, key);
  }
  if (m->core->meter) m->core->meter->work[TW_PRODUCTS] += products;
}
