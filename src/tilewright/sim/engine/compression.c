/* Compression. Each block of bytes travels as a mask with a bit for each byte that is not zero,
 * then those bytes, then zeros up to a multiple of the mask's size. */

static u32 mask_words(channel *c) { return c->agent.engine->traits.mask_words; }
static u32 block_words(channel *c) { return 8 * mask_words(c); }

/* The size of a packed block, which its mask decides. */
static u32 packed_words(channel *c) {
  u32 size = mask_words(c), bytes = 0;
  for (u32 n = 0; n < size; n++) bytes += __builtin_popcount(c->packed[n]);
  return size + (bytes + 4 * size - 1) / (4 * size) * size;
}

static void pack_block(channel *c) {
  u32 count = MIN(c->remaining, block_words(c));
  const uint8_t *plain = (const uint8_t *)gather(c, count);
  uint8_t *next = (uint8_t *)(c->packed + mask_words(c));
  memset(c->packed, 0, sizeof c->packed);
  for (u32 n = 0; n < 4 * count; n++)
    if (plain[n]) c->packed[n / 32] |= 1u << n % 32, *next++ = plain[n];
  c->packed_count = packed_words(c), c->packed_at = 0;
}

static void unpack_block(channel *c) {
  uint8_t *plain = (uint8_t *)staging(c->agent.engine);
  const uint8_t *next = (const uint8_t *)(c->packed + mask_words(c));
  for (u32 n = 0; n < 4 * block_words(c); n++)
    plain[n] = c->packed[n / 32] >> n % 32 & 1 ? *next++ : 0;
  scatter(c, (u32 *)plain, MIN(c->remaining, block_words(c)));
  c->packed_at = 0;
}

/* These two are true once the descriptor is done, and false if the channel must wait. */
static int send_compressed(channel *c) {
  for (; c->remaining || c->packed_at < c->packed_count; c->packed_at++) {
    if (c->packed_at == c->packed_count) pack_block(c);
    int last = at_packet_end(c) && c->packed_at + 1 == c->packed_count;
    if (!stream_put(&c->agent, c->packed[c->packed_at], last)) return 0;
  }
  return 1;
}

static int receive_compressed(channel *c) {
  while (c->remaining) {
    int64_t word = stream_get(&c->agent);
    if (word < 0) return 0;
    c->packed[c->packed_at++] = (u32)word, c->agent.words++;
    if (c->packed_at >= mask_words(c) && c->packed_at == packed_words(c)) unpack_block(c);
  }
  return 1;
}
