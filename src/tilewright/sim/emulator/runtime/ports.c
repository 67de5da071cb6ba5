/* What a core reaches through the array: locks, streams, the cascade, events and its tile. */

/* The instruction is a bundle already, so the engine's own charge for it is taken back. */
#define SERVICE(statement) IN_ENGINE(s->address, (statement, core->cycles -= SERVICE_CYCLES))

/* Those that show the watchdog that the core is getting on. */
#define EXCHANGE(statement) SERVICE((m->status.last_lock_or_stream = m->status.now, statement))

STEP(acquire) {
  if (!WORD(2)) return;
  EXCHANGE(core->services->acquire(core, WORD(0), SIGNED(1)));
  note_lock(m, s, WORD(0), SIGNED(1), 1);
}

STEP(release) {
  if (!WORD(2)) return;
  note_lock(m, s, WORD(0), SIGNED(1), 0);
  EXCHANGE(core->services->release(core, WORD(0), SIGNED(1)));
}

/* With `detail`, these two do not wait.
 *
 * Operands: word, status. That has the end mark in bit 0, and success in bit 1. */
STEP(stream_get) {
  int64_t word = -1;
  if (s->detail) SERVICE(word = core->services->stream_try_get(core));
  else SERVICE(word = core->services->stream_get(core));
  WORD(0) = word < 0 ? 0 : (u32)word, WORD(1) = word < 0 ? 0 : 2 | (u32)(word >> 32 & 1);
  if (word >= 0) m->status.last_lock_or_stream = m->status.now;
}

/* Operands: whether it was sent <- word, end mark. */
STEP(stream_put) {
  u32 sent = 1;
  if (s->detail) SERVICE(sent = core->services->stream_try_put(core, WORD(1), WORD(2) & 1));
  else SERVICE(core->services->stream_put(core, WORD(1), WORD(2) & 1));
  if ((WORD(0) = sent)) m->status.last_lock_or_stream = m->status.now;
}

INLINE u32 with_parity(u32 header) { return header | (u32)!__builtin_parity(header) << 31; }

/* `detail` is the header's constant fields, and the operand its id. */
STEP(packet_header) {
  u32 source = m->core->column << HEADER_COLUMN | m->core->row << HEADER_ROW;
  WORD(0) = with_parity(s->detail | source | (WORD(1) & 31));
}

STEP(control_header) {
  WORD(0) = with_parity(s->detail | (WORD(1) & 31) << CONTROL_STREAM_ID | WORD(2));
}

/* Operands: `detail` bytes <- whether the cascade is enabled, and which 64 of them it gives. */
STEP(cascade_get) {
  fill(AT(0), 0, s->detail);
  if (WORD(1)) EXCHANGE(core->services->cascade_get(core, AT(0) + 64 * WORD(2) % s->detail));
}

STEP(cascade_put) {
  if (WORD(1)) EXCHANGE(core->services->cascade_put(core, AT(0)));
}

STEP(event) { SERVICE(core->services->event(core, WORD(0))); }
STEP(read_tile) { SERVICE(WORD(0) = core->services->read_register(core, WORD(1) % TILE_WINDOW)); }
STEP(write_tile) { SERVICE(core->services->write_register(core, WORD(0) % TILE_WINDOW, WORD(1))); }

STEP(read_clock) {
  IN_ENGINE(s->address, *(u64 *)AT(0) = core->meter ? core->meter->timer(core) : (u64)core->cycles);
}

/* Only a program that counts its work has these two. The start-up code calls the body, so its
 * kernels run at depth 2. */
STEP(call_begins) {
  if (m->status.depth == 2 && m->core->meter->call_begins)
    IN_ENGINE(s->address, core->meter->call_begins(core, m->next));
}

STEP(call_ends) {
  if (m->status.depth == 1 && m->core->meter->call_ends)
    IN_ENGINE(s->address, core->meter->call_ends(core));
}

STEP(done) { halt(m, STOP_DONE); }
