/* The FIFOs, through which a stream of any alignment and of any size of element meets memory.
 *
 * Each is a pointer, a register of 128 bytes, and the count of those that it holds. An instruction
 * moves the bytes between the pointer and the next multiple of 64, so a stream of larger elements
 * needs fills or flushes between them. The pointer and the count change at once, in the step that
 * makes the plan; the bytes follow later. The low byte of `detail` is the size of an element.
 */

enum { FIFO_BYTES = 128, LINE_BYTES = 64 };

typedef struct fifo_plan {
  u8 *memory;
  u32 held, moved;
} fifo_plan;

#define PLAN(n) ((fifo_plan *)AT(n))

/* Operands: pointer, count, the stream's position, plan <- pointer, count. A FIFO reads ahead of
 * its stream, so what lies there is no finding. */
STEP(plan_pop) {
  u32 pointer = WORD(4), held = WORD(5) % (2 * FIFO_BYTES), size = s->detail;
  if (held > FIFO_BYTES) refuse(m, s, FAULT_MODE, held), held = 0;
  u32 moved = held + LINE_BYTES <= FIFO_BYTES + size ? LINE_BYTES - pointer % LINE_BYTES : 0;
  u32 window = (pointer - TW_WINDOW_BASE) / TW_WINDOW_BYTES;
  u8 *memory = window < WINDOW_COUNT ? m->core->window[window] : NULL;
  *PLAN(3) = (fifo_plan){memory ? memory + pointer % TW_WINDOW_BYTES : m->nowhere, held, moved};
  if (RARELY(held + moved < size))
    report(m, s->address, (tw_fault){.kind = FAULT_FIFO, .values = {-1}});
  WORD(0) = pointer + moved, WORD(1) = held + moved < size ? 0 : held + moved - size;
  WORD(2) = pointer - held + size;
}

STEP(fetch) {
  const fifo_plan *plan = PLAN(1);
  if (plan->moved == LINE_BYTES) copy(AT(0), plan->memory, LINE_BYTES);
  else copy(AT(0), plan->memory, plan->moved);
}

/* Operands: FIFO, element <- FIFO, what was fetched, plan. */
INLINE void pop(machine *m, const step *s, u8 *frame, u32 size) {
  u8 bytes[2 * FIFO_BYTES];
  copy(bytes, AT(2), FIFO_BYTES), fill(bytes + FIFO_BYTES, 0, size);
  copy(bytes + PLAN(4)->held, AT(3), LINE_BYTES);
  unpack_blocks(AT(1), bytes, size);
  copy(AT(0), bytes + size, FIFO_BYTES);
}

#ifdef __AVX512BW__
/* The same within the processor's registers, for all but blocks of sixteen. */
INLINE void quick_pop(machine *m, const step *s, u8 *frame, u32 size) {
#define EIGHT(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
  const line each = {EIGHT(0),  EIGHT(8),  EIGHT(16), EIGHT(24),
                     EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)};
  line from = each - (u8)PLAN(4)->held, lines[] = {LINE(AT(2)), LINE(AT(2) + 64), {0}, {0}};
  line fetched = bytes_at(LINE(AT(3)), LINE(AT(3)), from);
  for (u32 n = 0; n < 3; n++, from += 64) {
    line is_new = (line)(from < 64);
    lines[n] = (fetched & is_new) | (lines[n] & ~is_new);
  }
  if (size == 64) LINE(AT(1)) = lines[0];
  if (size == 72) {
    LINE(AT(1)) = bytes_at(lines[0], lines[1], each + each / 8 + 1);
    line exponents = bytes_at(lines[0], lines[1], each * 9);
    copy(AT(1) + 64, &exponents, 8);
  }
  for (u32 n = 0; n < 2; n++) {
    const line *kept = lines + n + size / 64;
    LINE(AT(0) + 64 * n) = size % 64 ? bytes_at(kept[0], kept[1], each + 8) : kept[0];
  }
}
#else
#define quick_pop pop
#endif

STEP(pop) {
  switch (s->detail) {
  case 0: return quick_pop(m, s, frame, 0);
  case 64: return quick_pop(m, s, frame, 64);
  case 68: return pop(m, s, frame, 68);
  default: return quick_pop(m, s, frame, 72);
  }
}

/* Operands: pointer, count, plan <- pointer, count. */
STEP(plan_push) {
  u32 pointer = WORD(3), held = WORD(4) % (2 * FIFO_BYTES), total = held + (s->detail & 0xFF);
  u32 room = LINE_BYTES - pointer % LINE_BYTES, moved = total < room ? total : room;
  if (held > FIFO_BYTES || total > FIFO_BYTES + moved)
    refuse(m, s, FAULT_FIFO, 1), held = total = moved = 0;
  step access = {.address = s->address, .detail = (s->detail & ~0xFFu) | 1};
  u8 *memory = m->nowhere;
  for (u32 at = 0; at < moved; at += 4 - (pointer + at) % 4) {
    u8 *byte = located(m, &access, pointer + at);
    memory = at ? memory : byte;
  }
  *PLAN(2) = (fifo_plan){memory, held, moved};
  WORD(0) = pointer + moved, WORD(1) = total - moved;
}

/* Operands: FIFO, what leaves <- FIFO, element, plan. */
STEP(push) {
  u8 bytes[2 * FIFO_BYTES] = {0};
  copy(bytes, AT(2), FIFO_BYTES);
  pack_blocks(bytes + PLAN(4)->held, AT(3), s->detail);
  copy(AT(1), bytes, LINE_BYTES), copy(AT(0), bytes + PLAN(4)->moved, FIFO_BYTES);
}

STEP(drain) { copy(PLAN(1)->memory, AT(0), PLAN(1)->moved); }
