/* The loads that decompress. `dp` is the stream's position, and the pointer is how far it has been
 * fetched: each instruction fetches 32 bytes, so a stream of longer elements needs fills. */

static void fetch_words(machine *m, const step *s, u8 *bytes, u32 position, u32 from, u32 to) {
  step access = {.address = s->address, .detail = 4 | LOOK_UP_POINTER << 16};
  m->reach[LOOK_UP_POINTER][0].anchored = 0;
  for (u32 at = from; at < to; at += 4)
    copy(bytes + at, located(m, &access, (position + at) & ADDRESS_MASK), 4);
}

/* Operands: element, next position <- position, pointer. `detail` is the bytes of a sparse
 * factor's lanes, or 0 for a plain vector. */
STEP(decompress) {
  u8 bytes[8 + 64];
  u32 position = WORD(2), mask_bytes = s->detail ? 8 : 4;
  fetch_words(m, s, bytes, position, 0, mask_bytes);
  u32 length = lanes_compressed_bytes(bytes, mask_bytes);
  fetch_words(m, s, bytes, position, mask_bytes, length);
  WORD(1) = position + length;
  if (RARELY(WORD(1) > (WORD(3) & ~31u))) {
    report(m, s->address, (tw_fault){.kind = FAULT_FIFO, .values = {-1}});
    fill(bytes, 0, mask_bytes);
  }
  if (!s->detail) lanes_read_compressed(AT(0), bytes);
  else if (!lanes_read_sparse(AT(0), AT(0) + 32, bytes, s->detail))
    report(m, s->address, (tw_fault){.kind = FAULT_SPARSE});
}
