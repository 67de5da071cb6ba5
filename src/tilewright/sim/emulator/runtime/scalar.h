/* The scalar unit and the address generators. These steps stand in translated code. */

INLINE void add_with_carry(u32 *sum, u32 *carry, u32 a, u32 b, u32 carried) {
  u64 total = (u64)a + b + carried;
  *sum = (u32)total, *carry = (u32)(total >> 32);
}

/* A negative amount shifts right. */
INLINE u32 shifted(int64_t value, int32_t amount) {
  return (u32)(amount < 0 ? value >> (-(u32)amount & 31) : (int64_t)((u64)value << (amount & 31)));
}

INLINE u32 leading_zeros(u32 value) { return value ? __builtin_clz(value) : 32; }

QUICK(add) { add_with_carry(&WORD(0), &WORD(1), WORD(2), WORD(3), 0); }
QUICK(adc) { add_with_carry(&WORD(0), &WORD(1), WORD(2), WORD(3), WORD(4)); }
QUICK(sub) { add_with_carry(&WORD(0), &WORD(1), WORD(2), ~WORD(3), 1); }
QUICK(sbc) { add_with_carry(&WORD(0), &WORD(1), WORD(2), ~WORD(3), WORD(4)); }
QUICK(abs) { WORD(0) = SIGNED(2) < 0 ? -WORD(2) : WORD(2), WORD(1) = WORD(2) >> 31; }
QUICK(sum) { WORD(0) = WORD(1) + WORD(2); }
QUICK(mul) { WORD(0) = WORD(1) * WORD(2); }
QUICK(mac) { WORD(0) = WORD(1) + WORD(2) * WORD(3); }
QUICK(msc) { WORD(0) = WORD(1) - WORD(2) * WORD(3); }
QUICK(and) { WORD(0) = WORD(1) & WORD(2); }
QUICK(or) { WORD(0) = WORD(1) | WORD(2); }
QUICK(xor) { WORD(0) = WORD(1) ^ WORD(2); }
QUICK(eq) { WORD(0) = WORD(1) == WORD(2); }
QUICK(ne) { WORD(0) = WORD(1) != WORD(2); }
QUICK(lt) { WORD(0) = SIGNED(1) < SIGNED(2); }
QUICK(ge) { WORD(0) = SIGNED(1) >= SIGNED(2); }
QUICK(ltu) { WORD(0) = WORD(1) < WORD(2); }
QUICK(geu) { WORD(0) = WORD(1) >= WORD(2); }
QUICK(lshl) { WORD(0) = shifted(WORD(1), SIGNED(2)); }
QUICK(ashl) { WORD(0) = shifted(SIGNED(1), SIGNED(2)); }
QUICK(clz) { WORD(0) = leading_zeros(WORD(1)); }
QUICK(popcount) { WORD(0) = __builtin_popcount(WORD(1)); }
QUICK(clb) { WORD(0) = leading_zeros(SIGNED(1) < 0 ? ~WORD(1) : WORD(1)); }
QUICK(extend) { WORD(0) = (int32_t)(WORD(1) << (32 - s->detail)) >> (32 - s->detail); }
QUICK(select) { WORD(0) = WORD(3) ? WORD(1) : WORD(2); }

/* One bit of a restoring division: remainder, quotient <- quotient, remainder, divisor. */
QUICK(divs) {
  u32 rest = WORD(3) << 1 | WORD(2) >> 31, fits = rest >= WORD(4);
  WORD(0) = fits ? rest - WORD(4) : rest, WORD(1) = WORD(2) << 1 | fits;
}

/* Addresses. A dimension counts from 0 to `last` in steps of `jump`; after the outermost, the
 * pointer moves by the modifier of the first. */

typedef struct dimension {
  u32 modifier, last, jump, count;
} dimension;

QUICK(walk_2d) {
  const dimension *d = (const dimension *)AT(3);
  int wraps = d->count >= d->last;
  WORD(0) = WORD(2) + (wraps ? d->modifier : d->jump), WORD(1) = wraps ? 0 : d->count + 1;
}

QUICK(walk_3d) {
  const dimension *inner = (const dimension *)AT(4), *outer = inner + 1;
  int wraps = inner->count >= inner->last, ends = outer->count >= outer->last;
  WORD(0) = WORD(3) + (!wraps ? inner->jump : !ends ? outer->jump : inner->modifier);
  WORD(1) = wraps ? 0 : inner->count + 1;
  WORD(2) = !wraps ? outer->count : ends ? 0 : outer->count + 1;
}
