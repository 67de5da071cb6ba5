/* The steps of the vector units that stand in translated code. */

INLINE int64_t lane(const u8 *bytes, u32 index, u32 bits, u32 is_signed) {
  switch (bits) {
  case 8: return is_signed ? ((const int8_t *)bytes)[index] : (int32_t)bytes[index];
  case 16:
    return is_signed ? ((const int16_t *)bytes)[index] : (int32_t)((const u16 *)bytes)[index];
  case 32:
    return is_signed ? ((const int32_t *)bytes)[index] : (int64_t)((const u32 *)bytes)[index];
  default: return ((const int64_t *)bytes)[index];
  }
}

/* `detail` is the width of a lane in bits. */
QUICK(vbcst) {
  u64 pattern = lane(AT(1), 0, s->detail, 0);
  for (u32 bits = s->detail; bits < 64; bits *= 2) pattern |= pattern << bits;
  u64 odd = s->detail == 128 ? ((u64 *)AT(1))[1] : pattern, *out = (u64 *)AT(0);
  for (u32 i = 0; i < 8; i += 2) out[i] = pattern, out[i + 1] = odd;
}

QUICK(vextract) {
  u32 index = WORD(2) & (512 / s->detail - 1);
  if (s->detail == 128) copy(AT(0), AT(1) + 16 * index, 16);
  else *(u64 *)AT(0) = lane(AT(1), index, s->detail, WORD(3));
}

QUICK(clear) { fill(AT(0), 0, s->detail); }

/* A configuration word has a bit that negates each term, which the instruction may reverse. */
INLINE u32 negations_of(const step *s) { return (s->detail >> TERM_NEGATED & 7) << 11; }

/* The multiplier's bypass carries only whole accumulators, so they are not copied from it. */
INLINE const u8 *accumulator(machine *m, const step *s, u8 *frame, int n) {
  const struct forward *f = &m->forward[SUMS_BYPASS];
  int is_forwarded = f->cycle == m->status.now && f->offset == s->operand[n];
  return s->detail & TERM_BYPASSED && is_forwarded ? f->bytes : AT(n);
}

/* Operands: result <- configuration, first accumulator, second accumulator, x, y. `detail` says
 * which of the three terms the instruction has, which it negates and what its factors are, and then
 * has the bytes of the result. */
QUICK(accumulate) {
  operation o = {.out = AT(0), .config = WORD(1) ^ negations_of(s), .detail = s->detail};
  if (s->detail & TERM_FIRST) o.first = accumulator(m, s, frame, 2);
  if (s->detail & TERM_SECOND) o.second = accumulator(m, s, frame, 3);
  if (s->detail & TERM_PRODUCT) o.x = AT(4), o.y = AT(5);
  m->multiply(m, s, &o);
}
