/* Descriptors: decoding them, and walking the words that they name. */

static void read_fields(tile *t, u32 descriptor, int64_t *field) {
  const u32 *words = register_at(t, t->facts->descriptors + DESCRIPTOR_STRIDE * descriptor);
  memcpy(field, NEUTRAL_FIELDS, sizeof NEUTRAL_FIELDS);
  for (int n = 0; n < t->facts->slot_count; n++) {
    const struct slot_facts *slot = &t->facts->slot[n];
    int64_t value = bits(words[slot->word], slot->shift, slot->width);
    if (slot->is_signed && value >> (slot->width - 1)) value -= 1ll << slot->width;
    field[slot->field] += value * (1ll << slot->scale);
  }
}

/* Merges the dimensions that continue one another, so that runs are as long as they can be. */
static void plan_runs(transfer *x) {
  const int64_t *f = x->field;
  u32 length = (u32)f[FIELD_LENGTH];
  u64 covered = 1;
  x->run = 1, x->levels = 0;
  for (int d = 0; d < 4 && covered < length; d++) {
    u32 step = (u32)f[FIELD_D0_STEP + 2 * d], wrap = d < 3 ? (u32)f[FIELD_D0_WRAP + 2 * d] : 0;
    u32 enough = (u32)((length + covered - 1) / covered), count = wrap ? MIN(wrap, enough) : enough;
    u32 top = x->levels - 1;
    covered *= count;
    if (count == 1) continue;
    if (!x->levels && step == x->run) x->run = (u32)MIN((u64)x->run * count, length);
    else if (x->levels && step == (u64)x->step[top] * x->count[top])
      x->count[top] = (u32)MIN((u64)x->count[top] * count, length);
    else x->count[x->levels] = count, x->step[x->levels++] = step;
  }
}

/* The furthest word is the last, or the end of a sweep that a counter has left behind. */
static u64 extent_of(const transfer *x) {
  u32 length = (u32)x->field[FIELD_LENGTH];
  if (!length) return 0;
  u64 rest = (length - 1) / x->run, furthest = (length - 1) % x->run, sweep = x->run - 1;
  for (u32 level = 0; level < x->levels; level++) {
    u64 digit = rest % x->count[level], step = x->step[level];
    furthest += digit * step;
    if (digit) furthest = MAX(furthest, (digit - 1) * step + sweep);
    sweep += (x->count[level] - 1) * step, rest /= x->count[level];
  }
  return furthest + 1;
}

static inline transfer *decoded(tile *t, u32 descriptor) {
  transfer *x = &t->transfer[descriptor];
  if (RARELY(!x->fresh)) {
    read_fields(t, descriptor, x->field);
    plan_runs(x);
    x->extent = extent_of(x), x->fresh = x->plain = 1, x->all_written = 0;
    for (int n = FIELD_D0_PAD_BEFORE; n <= FIELD_D2_PAD_AFTER; n++) x->plain &= !x->field[n];
  }
  return x;
}

/* A running channel keeps the descriptor that it loaded. */
static void descriptor_will_change(tile *t, u32 descriptor) {
  transfer *x = &t->transfer[descriptor];
  for (int n = 0; x->fresh && n < 2 * MAX_CHANNELS; n++) {
    channel *c = &t->channel[n];
    if (c->transfer == x) c->latched = *x, c->transfer = &c->latched;
  }
  x->fresh = 0;
}

static region *region_with(engine *e, u64 address) {
  region *best = NULL; /* Parts of one buffer may overlap: the one that reaches furthest. */
  for (region *r = e->region; r < e->region + e->region_count; r++)
    if (address - r->address < r->size &&
        (!best || r->address + r->size > best->address + best->size))
      best = r;
  return best;
}

/* Where `words` words from a DMA's `address` lie, or null unless all of them exist in one place. */
static u32 *locate(channel *c, u64 address, u64 words) {
  tile *t = c->agent.tile;
  if (t->kind == KIND_SHIM) {
    region *r = region_with(c->agent.engine, c->address); /* The buffer where it starts. */
    if (!r || address - r->address + 4 * words > (r->size + 3) / 4 * 4) return NULL;
    r->use |= c->outward ? USE_READ : USE_WRITTEN;
    return (u32 *)(r->bytes + (address - r->address));
  }
  u32 size = t->facts->memory_size;
  if (t->kind == KIND_MEMORY) {
    u64 window = address >> __builtin_ctz(size);
    if (!window && !t->column && c->agent.engine->traits.west_is_own) window = 1;
    t = window < 3 ? tile_at(c->agent.engine, t->column + (int)window - 1, t->row) : NULL;
    address &= size - 1;
  }
  if (!t || address + 4 * words > size) return NULL;
  open_memory(t);
  return register_at(t, (u32)address);
}

static inline void next_run(channel *c) {
  const transfer *x = c->transfer;
  for (u32 level = 0; level < x->levels; level++) {
    c->at += x->step[level];
    if (++c->index[level] < x->count[level]) return;
    c->at -= (size_t)x->step[level] * x->count[level], c->index[level] = 0;
  }
}

/* Sweeps of runs. They lie one after another on the stream's side, and apart in memory. */
typedef struct block {
  u32 run, runs, sweeps;
  size_t run_step, sweep_step, ahead; /* What lies `ahead` of a run is wanted soon. */
} block;

enum { PREFETCH_RUNS = 8, SHORT_SWEEP = 128, LINE_WORDS = 16 };

INLINE void copy_sized(u32 *stream, u32 *memory, block b, u32 run, int outward) {
  for (u32 sweep = 0; sweep < b.sweeps; sweep++, memory += b.sweep_step) {
    u32 *at = memory;
#pragma unroll 4
    for (u32 n = 0; n < b.runs; n++, at += b.run_step, stream += run) {
      /* Rows of a large matrix lie too far apart for the processor to foresee. */
      for (u32 line = 0; run >= LINE_WORDS && line < MIN(run, 4 * LINE_WORDS); line += LINE_WORDS)
        __builtin_prefetch(at + b.ahead + line, 0, 0);
      memcpy(outward ? stream : at, outward ? at : stream, 4 * (size_t)run);
    }
  }
}

/* A copy of a constant size is a few instructions, where a call would cost more than the copy. */
#define COPY_SIZED(RUN)                                                                            \
  outward ? copy_sized(stream, memory, b, RUN, 1) : copy_sized(stream, memory, b, RUN, 0)

static void copy_block(u32 *stream, u32 *memory, block b, int outward) {
  switch (b.run) {
  case 1: return COPY_SIZED(1);
  case 2: return COPY_SIZED(2);
  case 4: return COPY_SIZED(4);
  case 8: return COPY_SIZED(8);
  case 16: return COPY_SIZED(16);
  case 32: return COPY_SIZED(32);
  case 64: return COPY_SIZED(64);
  default: return COPY_SIZED(b.run);
  }
}

/* Moves as many whole runs as one block can hold, and returns their words. */
static u32 walk_block(channel *c, u32 *stream, u32 count) {
  const transfer *x = c->transfer;
  block b = {x->run, MIN(x->count[0] - c->index[0], count / x->run), 1, x->step[0], x->step[1]};
  if (b.runs == x->count[0] && x->levels > 1)
    b.sweeps = MIN(x->count[1] - c->index[1], count / (b.run * b.runs));
  b.ahead = x->levels > 1 && x->count[0] <= SHORT_SWEEP ? b.sweep_step : PREFETCH_RUNS * b.run_step;
  copy_block(stream, c->at, b, c->outward);
  c->at += (b.runs - 1) * b.run_step + (b.sweeps - 1) * b.sweep_step;
  c->index[0] += b.runs - 1, c->index[1] += b.sweeps - 1;
  next_run(c);
  return b.run * b.runs * b.sweeps;
}

/* Moves the next `count` words between memory and the stream's side, in the channel's direction. */
static inline void walk_runs(channel *c, u32 *stream, u32 count) {
  u32 run = c->transfer->run;
  for (u32 moved; count; stream += moved, count -= moved) {
    if (!c->in_run && count >= run) {
      moved = walk_block(c, stream, count);
      continue;
    }
    u32 *memory = c->at + c->in_run;
    moved = MIN(count, run - c->in_run);
    memmove(c->outward ? stream : memory, c->outward ? memory : stream, 4 * (size_t)moved);
    if ((c->in_run += moved) == run) c->in_run = 0, next_run(c);
  }
}

/* The offset in words of a descriptor's `n`th word, or -1 if that is padding. */
static int64_t offset_of_word(const transfer *x, u64 n, int pads) {
  const int64_t *f = x->field;
  int64_t offset = 0;
  for (int d = 0; d < 3; d++) {
    int64_t wrap = f[FIELD_D0_WRAP + 2 * d], step = f[FIELD_D0_STEP + 2 * d];
    int64_t before = pads * f[FIELD_D0_PAD_BEFORE + d], after = pads * f[FIELD_D0_PAD_AFTER + d];
    if (!wrap) return (int64_t)n < before ? -1 : offset + ((int64_t)n - before) * step;
    int64_t digit = (int64_t)(n % (before + wrap + after)) - before;
    if (digit < 0 || digit >= wrap) return -1;
    offset += digit * step, n /= before + wrap + after;
  }
  return offset + n * f[FIELD_D3_STEP];
}

static u32 pad_value(channel *c) { return *register_at(c->agent.tile, PAD_VALUE + 4 * c->number); }

/* A word past a host buffer's end that is still in the buffer's last page, or null. */
static u32 *locate_in_slack(engine *e, u64 address) {
  for (region *r = e->region; r < e->region + e->region_count; r++)
    if (address - r->address - r->size < r->slack)
      return (u32 *)(r->bytes + (address - r->address));
  return NULL;
}

/* Reports an access outside the channel's memory, and says where it lands, if anywhere. */
static u32 *stray(channel *c, u64 address) {
  agent *a = &c->agent;
  int is_host = a->tile->kind == KIND_SHIM;
  int outlives_its_run = c->task.run != a->engine->controller.run && c->task.op != NO_OP;
  if (is_host && outlives_its_run) return NULL;
  u32 *word = is_host ? locate_in_slack(a->engine, address) : NULL;
  notice_once(a, word ? NOTICE_INTO_SLACK : NOTICE_OUT_OF_BOUNDS, c->address,
              4 * c->transfer->extent, c->task.op);
  return word;
}

/* The slow way, for descriptors that pad or that leave their memory. */
static void walk_words(channel *c, u32 *stream, u32 count) {
  u64 first = c->transfer->field[FIELD_LENGTH] - c->remaining;
  for (u32 n = 0; n < count; n++) {
    int64_t offset = offset_of_word(c->transfer, first + n, c->outward);
    u32 *word = offset < 0 ? NULL : locate(c, c->address + 4 * offset, 1);
    if (!word && offset >= 0) word = stray(c, c->address + 4 * offset);
    if (c->outward) stream[n] = word ? *word : offset < 0 ? pad_value(c) : 0;
    else if (word) *word = stream[n];
    if (word && !c->outward && c->agent.tile->written) *mark_of(c->agent.engine, word) = WRITTEN;
  }
}

/* The next `count` words of an outward descriptor, as one array. */
static inline const u32 *gather(channel *c, u32 count) {
  u32 *words = staging(c->agent.engine);
  settle(c->agent.engine, bit_of(c->agent.tile));
  if (RARELY(!c->at)) {
    walk_words(c, words, count);
  } else if (c->transfer->levels) {
    walk_runs(c, words, count);
  } else {
    words = c->at + c->in_run, c->in_run += count;
  }
  c->remaining -= count;
  return words;
}

/* True if the copy is left to the core that has borrowed the channel's memory. */
static int scatters_later(channel *c, const u32 *words, u32 count) {
  engine *e = c->agent.engine;
  tile *t = c->agent.tile;
  if (c->at && !c->transfer->levels && post_copy(e, t, c->at + c->in_run, words, count))
    return c->in_run += count, 1;
  settle(e, bit_of(t));
  return 0;
}

static inline void scatter(channel *c, const u32 *words, u32 count) {
  int is_lent = (c->agent.engine->lent & bit_of(c->agent.tile)) != 0;
  if (!RARELY(is_lent) || !scatters_later(c, words, count)) {
    if (RARELY(!c->at)) walk_words(c, (u32 *)words, count);
    else if (c->transfer->levels) walk_runs(c, (u32 *)words, count);
    else memmove(c->at + c->in_run, words, 4 * (size_t)count), c->in_run += count;
  }
  c->remaining -= count;
}

static inline int at_packet_end(channel *c) {
  return !c->remaining && !c->transfer->field[FIELD_SUPPRESS_TLAST];
}
