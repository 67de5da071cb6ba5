/* The steps that are small enough to stand in translated code: moves, memory accesses and jumps. */

/* Between registers and latches. `detail` masks a word to the width of its register. */

QUICK(move_4) { WORD(0) = WORD(1) & s->detail; }
QUICK(move_8) { copy(AT(0), AT(1), 8); }
QUICK(move_16) { copy(AT(0), AT(1), 16); }
QUICK(move_32) { copy(AT(0), AT(1), 32); }
QUICK(move_64) { copy(AT(0), AT(1), 64); }
QUICK(move_128) { copy(AT(0), AT(1), 128); }
QUICK(move_256) { copy(AT(0), AT(1), 256); }

QUICK(pad_16) { copy(AT(0), AT(1), 16), fill(AT(0) + 16, 0, 16); }

QUICK(set_pointer) {
  WORD(0) = WORD(1) & ADDRESS_MASK;
  m->reach[s->detail][0].anchored = m->reach[s->detail][1].anchored = 0;
}

/* A bypass shows a result to some readers a cycle before it lands. `detail` is the bypass, and
 * `constant` the size. */
QUICK(forward) {
  m->forward[s->detail] = (struct forward){m->status.now + 1, s->operand[0], s->constant, AT(1)};
}

QUICK(overtake) {
  const struct forward *f = &m->forward[s->detail];
  if (f->cycle != m->status.now) return;
  u32 low = s->operand[1], high = low + s->constant;
  u32 from = low > f->offset ? low : f->offset;
  u32 to = high < f->offset + f->size ? high : f->offset + f->size;
  if (from < to) copy(AT(0) + (from - low), f->bytes + (from - f->offset), to - from);
}

/* `detail` has the size in its low byte, then whether the access writes, then the pointer. */
INLINE u8 *located(machine *m, const step *s, u32 address) {
  u32 size = s->detail & 0xFF, writes = s->detail >> 8 & 1;
  reach *r = &m->reach[s->detail >> 16][writes];
  u32 offset = address - r->low;
  if (RARELY((u64)offset + size > r->extent || address & (size - 1) ||
             !(writes || r->written[offset / 4])))
    return m->examine(m, s, address);
  r->anchored = 1;
  for (u32 word = 0; writes && 4 * word < size; word++) r->written[offset / 4 + word] = 1;
  return r->bytes + offset;
}

QUICK(locate) { HOST(0) = located(m, s, (WORD(1) + WORD(2)) & ADDRESS_MASK); }

QUICK(load_s8) { WORD(0) = *(int8_t *)HOST(1); }
QUICK(load_s16) { WORD(0) = *(int16_t *)HOST(1); }
QUICK(load_1) { WORD(0) = *HOST(1); }
QUICK(load_2) { WORD(0) = *(u16 *)HOST(1); }
QUICK(load_4) { WORD(0) = *(u32 *)HOST(1); }
QUICK(load_16) { copy(AT(0), HOST(1), 16), fill(AT(0) + 16, 0, 16); }
QUICK(load_32) { copy(AT(0), HOST(1), 32); }
QUICK(load_64) { copy(AT(0), HOST(1), 64); }
INLINE u8 *unless_lost(machine *m, const step *s, u8 *place) {
  u32 bit = m->lost_stores & 1u << issue_of(m, s) % STAGES;
  return RARELY(bit) ? m->lost_stores ^= bit, m->nowhere : place;
}

QUICK(store_1) { *unless_lost(m, s, HOST(0)) = (u8)WORD(1); }
QUICK(store_2) { *(u16 *)unless_lost(m, s, HOST(0)) = (u16)WORD(1); }
QUICK(store_4) { *(u32 *)HOST(0) = WORD(1); }
QUICK(store_16) { copy(HOST(0), AT(1), 16); }
QUICK(store_32) { copy(HOST(0), AT(1), 32); }
QUICK(store_64) { copy(HOST(0), AT(1), 64); }

/* Jumps take effect after their delay slots. Calls are noted, to say later where a core is. */

QUICK(jump) {
  if (WORD(1)) m->next = WORD(0) & ADDRESS_MASK;
}

QUICK(call) {
  m->status.calls[m->status.depth < MOST_CALLS ? m->status.depth : MOST_CALLS - 1] = s->address;
  m->status.depth++;
}

/* `detail` has a bit for each kind of work that the bundle does. */
QUICK(count_work) {
  for (int n = TW_VECTOR; n <= TW_STORE; n++) m->core->meter->work[n] += s->detail >> n & 1;
}

QUICK(return) { m->status.depth -= m->status.depth > 0; }
