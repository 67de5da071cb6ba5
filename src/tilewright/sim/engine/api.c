/* What Python calls: making an engine, running it, and looking inside. */

enum { SLICE_NANOSECONDS = 20000000, STEPS_BETWEEN_CLOCKS = 256 };

static size_t engine_size(int tiles) { return sizeof(engine) + tiles * sizeof(tile); }

static agent *agent_with(engine *e, int id) {
  int index = id / SLOT_COUNT;
  return index < e->columns * e->rows ? agent_in(&e->tile[index], id % SLOT_COUNT)
                                      : &e->controller.agent;
}

static void tile_init(engine *e, int index) {
  tile *t = &e->tile[index];
  t->index = index, t->column = index / e->rows, t->row = index % e->rows;
  t->kind = ROW_KINDS[t->row], t->facts = &KINDS[t->kind];
  t->space = (u32 *)(e->arena + TW_WINDOW_SLACK + (size_t)index * TILE_BYTES);
  if (t->kind != KIND_SHIM) t->written = (uint8_t *)t->space + TILE_SPACE;
  for (u32 n = 0; n < t->facts->locks; n++) t->lock[n].number = MAX_LOCKS * index + n;
  for (int slot = 0; slot < SLOT_COUNT; slot++) {
    agent *a = agent_in(t, slot);
    a->engine = e, a->tile = t, a->slot = slot, a->id = SLOT_COUNT * index + slot;
    a->step = slot < SLOT_CORE       ? channel_step
              : slot == SLOT_CORE    ? core_step
              : slot == SLOT_CONTROL ? control_step
                                     : trace_step;
    a->wait = slot < SLOT_CORE ? WAIT_TASK : slot == SLOT_CORE ? WAIT_DISABLED : WAIT_STREAM_IN;
    if (slot < SLOT_CORE)
      t->channel[slot].outward = slot / MAX_CHANNELS, t->channel[slot].number = slot % MAX_CHANNELS;
  }
}

/* A seed of 0 gives the default schedule. */
EXPORT engine *tw_create(int columns, int rows, const traits *traits, const struct costs *costs,
                         u64 seed, int checks, int details, int timeline, int threads) {
  int tiles = columns * rows;
  engine *e = tiles <= MAX_TILES ? pages_allocate(engine_size(tiles)) : NULL;
  if (!e) return NULL;
  e->arena_size = TW_WINDOW_SLACK + (size_t)tiles * TILE_BYTES;
  if (!(e->arena = pages_allocate(e->arena_size))) return pages_free(e, engine_size(tiles)), NULL;
  e->traits = *traits, e->costs = *costs;
  e->columns = columns, e->rows = rows, e->generation = e->controller.epoch = 1;
  e->details = details, e->checks = checks, e->threads = threads, e->running = &e->scheduler;
  e->strict = seed != 0, e->random = seed * 0x9E3779B97F4A7C15ull;
  e->first_period = 1, e->recording = timeline ? RECORDING_TIMELINE : 0;
  for (int index = 0; index < tiles; index++) tile_init(e, index);
  e->controller.agent = (agent){.step = controller_step,
                                .engine = e,
                                .tile = e->tile,
                                .id = SLOT_COUNT * tiles,
                                .slot = SLOT_COUNT,
                                .wait = WAIT_DONE};
  for (int id = 0; seed && id <= SLOT_COUNT * tiles; id++)
    agent_with(e, id)->pace = NORMAL_PACE / 2 << random_below(e, 5);
  /* The controller's speed is the least known, so every third schedule makes it very slow. */
  if (seed % 3 == 2) e->controller.agent.pace = 64 * NORMAL_PACE;
  return e;
}

EXPORT void tw_destroy(engine *e) {
  int tiles = e->columns * e->rows;
  for (int id = 0; id < SLOT_COUNT * tiles; id++) {
    agent *a = agent_with(e, id);
    free(a->in);
    for (int packet = 0; packet <= CIRCUIT; packet++) free(a->out.routes[packet]);
    if (a->slot == SLOT_CORE) fiber_free(&core_of(a)->fiber);
    if (a->slot > SLOT_CORE) free(((feeder *)a)->queue);
  }
  free(e->records);
  pages_free(e->arena, e->arena_size);
  pages_free(e, engine_size(tiles));
}

EXPORT void tw_reset(engine *e) {
  for (int index = 0; index < e->columns * e->rows; index++)
    if (e->tile[index].touched) tile_reset(&e->tile[index], e->controller.agent.time);
  e->generation++;
}

/* Forgets what the tiles' memories hold, as when another design has had them. */
EXPORT void tw_lose_memory(engine *e) {
  for (tile *t = e->tile; t < e->tile + e->columns * e->rows; t++)
    if (t->has_memory && t->written)
      t->has_memory = 0, memset(t->written, UNWRITTEN, t->facts->memory_size / 4);
}

/* Makes all the writes of a configuration at one moment. */
EXPORT void tw_configure(engine *e, const u32 *ops, u64 words) {
  e->configuring = 1;
  for (const u32 *end = ops + words; ops < end;) ops += execute(&e->controller, ops);
  e->configuring = 0;
}

/* The first regions are the run's arguments. Python reads and writes this table in place. */
EXPORT region *tw_regions(engine *e) { return e->region; }
EXPORT void tw_use_regions(engine *e, u32 count) { e->region_count = count; }

EXPORT cycles tw_begin(engine *e, const u32 *ops, u64 words, u32 regions) {
  controller *host = &e->controller;
  cycles start = e->now;
  for (u32 n = 0; n < e->listed_count; n++) {
    agent *a = e->listed[n];
    if (a->slot < SLOT_CORE) forget_run((channel *)a);
    if (a->slot == SLOT_CORE) core_begin_run(core_of(a));
    a->noticed = 0, a->words = a->objects = a->on_memory = 0;
    memset(a->spent, 0, sizeof a->spent);
    start = MAX(start, a->time);
  }
  /* Those who wait have waited since before this run; that time is not theirs to account for. */
  for (u32 n = 0; n < e->listed_count; n++)
    if (!e->listed[n]->queued) e->listed[n]->time = start;
  e->region_count = regions, e->record_count = 0, e->now = host->agent.time = start;
  e->first_period += (start - e->started) / PERIOD_CYCLES + 1, e->started = start;
  host->next = ops, host->end = ops + words, host->awaited = NULL;
  host->array_is_level = host->unserved = 0;
  host->run++, host->epoch++, host->agent.wait = WAIT_NOTHING, host->agent.noticed = 0;
  schedule(&host->agent, 0);
  return start;
}

/* Gives the controller further ops of the same run, in place of any that it has not finished. */
EXPORT void tw_go_on(engine *e, const u32 *ops, u64 words) {
  controller *host = &e->controller;
  host->next = ops, host->end = ops + words, host->awaited = NULL;
  host->agent.time = MAX(host->agent.time, e->now), host->agent.wait = WAIT_NOTHING;
  schedule(&host->agent, 0);
}

/* Keeps the controller busy with what the firmware does in Python. */
EXPORT void tw_spend(engine *e, cycles time) {
  spend_until(&e->controller.agent, SPAN_BUSY, e->controller.agent.time + time, e->controller.op);
}

/* Runs until the array stands still, or until `linger` cycles after the stream has ended. */
static int run_agents(engine *e, cycles linger) {
  agent *host = &e->controller.agent;
  int64_t pause_at = 0;
  for (u32 steps = 1;; steps++) {
    if (RARELY(e->stop)) return STATUS_NOTICE;
    if (RARELY(e->rewired)) wake_after_rewiring(e);
    if (RARELY(!e->heap_size) && !flush_deferred(e))
      return host->wait == WAIT_DONE ? STATUS_FINISHED : STATUS_STUCK;
    if (RARELY(host->wait == WAIT_DONE) && e->heap[0].time > host->time + linger)
      return STATUS_FINISHED;
    agent *a = take_earliest(e);
    a->step(a);
    if (RARELY(steps % STEPS_BETWEEN_CLOCKS == 0 || (a->slot == SLOT_CORE && core_of(a)->alone))) {
      int64_t clock = nanoseconds();
      if (!pause_at) pause_at = clock + SLICE_NANOSECONDS;
      else if (clock > pause_at && !e->stop) return STATUS_PAUSED;
    }
  }
}

EXPORT int tw_run(engine *e, cycles linger) {
  e->stop = e->notice_count != 0;
  fibers_enter(&e->scheduler);
  int status = run_agents(e, linger);
  settle(e, e->lent); /* Python may look anywhere. */
  fibers_leave();
  if (!e->crew.is_short_handed || status != STATUS_NOTICE) return status;
  e->crew.is_short_handed = 0;
  return STATUS_SHORT_HANDED;
}

EXPORT u32 tw_take_notices(engine *e, void **rows) {
  u32 count = e->notice_count;
  *rows = e->notice, e->notice_count = 0;
  return count;
}

EXPORT void tw_watch_lock(engine *e, int number, int pauses) {
  e->tile[number / MAX_LOCKS].lock[number % MAX_LOCKS].watched = pauses ? WATCH_AND_PAUSE : WATCH;
}

EXPORT void tw_watch_channel(engine *e, int id) { ((channel *)agent_with(e, id))->watched = 1; }

EXPORT void tw_watch_nothing(engine *e) {
  for (tile *t = e->tile; t < e->tile + e->columns * e->rows; t++) {
    for (u32 n = 0; n < t->facts->locks; n++) t->lock[n].watched = 0;
    for (int n = 0; n < 2 * MAX_CHANNELS; n++) t->channel[n].watched = 0;
  }
}

EXPORT u64 tw_records(engine *e, void **rows) { return *rows = e->records, e->record_count; }
EXPORT void tw_record_for_counters(engine *e) { e->recording |= RECORDING_COUNTERS; }
EXPORT u32 tw_kernel_calls(engine *e, int index, void **rows) {
  return *rows = e->tile[index].core.calls, COUNTED_KERNELS;
}

EXPORT void *tw_space(engine *e, int index) { return e->tile[index].space; }

EXPORT int tw_is_unwritten(engine *e, int index, u32 offset) {
  tile *t = &e->tile[index];
  return offset < t->facts->memory_size && t->written[offset / 4] == UNWRITTEN;
}

EXPORT int64_t tw_counter(engine *e, int which) {
  int64_t values[] = {[COUNTER_NOW] = e->now,
                      [COUNTER_PROGRESS] = e->progress,
                      [COUNTER_RECORDING] = e->recording,
                      [COUNTER_CONTROLLER_TIME] = e->controller.agent.time};
  return values[which];
}

/* Queues whole packets of `length` words on a trace port. */
EXPORT void tw_feed(engine *e, int id, const u32 *words, u32 count, u32 length, cycles time) {
  feeder *f = (feeder *)agent_with(e, id);
  for (u32 n = 0; n < count; n++) feeder_add(f, words[n], (n + 1) % length == 0);
  f->agent.time = MAX(f->agent.time, time);
  schedule(&f->agent, 0);
}

EXPORT u32 tw_agents(engine *e, int32_t *ids) {
  for (u32 n = 0; n < e->listed_count; n++) ids[n] = e->listed[n]->id;
  return e->listed_count;
}

static int is_never_freed(agent *a) {
  return a->slot < SLOT_MM2S && a->wait == WAIT_LOCK && a->objects && !a->lock->given && a->in &&
         a->in->count;
}

static int is_stuck_fill(agent *a) {
  return a->slot < SLOT_CORE && a->tile->kind == KIND_SHIM && a->wait == WAIT_STREAM_OUT &&
         ((channel *)a)->task.run == a->engine->controller.run;
}

/* An input that never runs dry, such as a repeating table, is always taken one object ahead. */
static int is_half_way(agent *a) {
  core *c = core_of(a);
  return a->slot == SLOT_CORE && a->wait == WAIT_LOCK && c->has_answered && c->unanswered &&
         c->unanswered->releaser->wait == WAIT_STREAM_IN;
}

static int is_undrained(agent *a) {
  return a->wait == WAIT_TASK && a->in && a->in->count && a->in->feeder &&
         a->in->feeder->slot < SLOT_TRACE;
}

/* After a run: an agent with data that the run meant to move further, or -1. The most telling
 * signs come first. */
EXPORT int tw_leftover(engine *e) {
  static int (*const SIGNS[])(agent *) = {is_never_freed, is_stuck_fill, is_half_way};
  for (size_t sign = 0; sign < sizeof SIGNS / sizeof *SIGNS; sign++)
    for (u32 n = 0; n < e->listed_count; n++)
      if (SIGNS[sign](e->listed[n])) return e->listed[n]->id;
  for (int column = 0; column < e->columns; column++)
    for (u32 n = 0; n < KINDS[KIND_SHIM].channels; n++) {
      agent *a = agent_in(tile_at(e, column, 0), SLOT_S2MM + n);
      if (is_undrained(a)) return a->id;
    }
  return -1;
}

/* Nobody waits for a trace, whose length is not known. */
static int how_awaited(channel *c) {
  agent *a = &c->agent, *feeder = a->in ? a->in->feeder : NULL;
  controller *host = &a->engine->controller;
  if (c->awaited_until && c->landed <= c->awaited_until) return AWAITED_ITSELF;
  if (a->tile->kind != KIND_SHIM || !feeder || feeder->slot >= SLOT_TRACE ||
      c->task.run != host->run || c->landed <= host->polled_until)
    return AWAITED_NO_NEED;
  return c->landed <= host->awaited_until ? AWAITED_BY_ANOTHER : AWAITED_NEVER;
}

/* After a run: the channels that wrote to the host after the last wait for their own token. */
EXPORT u32 tw_unawaited(engine *e, int32_t *ids) {
  u32 count = 0;
  for (int column = 0; column < e->columns; column++)
    for (u32 n = 0; n < KINDS[KIND_SHIM].channels; n++) {
      channel *c = &tile_at(e, column, 0)->channel[SLOT_S2MM + n];
      if (how_awaited(c) > AWAITED_ITSELF) ids[count++] = c->agent.id;
    }
  return count;
}

static int64_t id_of(agent *a) { return a ? a->id : -1; }
static int64_t number_of(lock *l) { return l ? l->number : -1; }

static void describe_channel(channel *c, int64_t *out) {
  out[STATE_DESCRIPTOR] = c->descriptor, out[STATE_ADDRESS] = c->address;
  out[STATE_LENGTH] = c->transfer ? c->transfer->field[FIELD_LENGTH] : 0;
  out[STATE_REMAINING] = c->remaining, out[STATE_TASKS] = c->queued + (c->state != IDLE);
  out[STATE_OP] = c->transfer ? (int32_t)c->task.op : -1, out[STATE_ISSUES_TOKEN] = c->task.token;
  out[STATE_RELEASES] = number_of(c->releases), out[STATE_REPEATS] = c->task.repeats;
  out[STATE_AWAITED] = how_awaited(c), out[STATE_LOST_TOKEN] = c->lost_token;
}

EXPORT void tw_describe(engine *e, int id, int64_t *out) {
  agent *a = agent_with(e, id);
  memset(out, 0, STATE_COUNT * sizeof *out);
  out[STATE_RUNNABLE] = a->queued, out[STATE_TIME] = a->time;
  out[STATE_WAIT] = a->wait, out[STATE_WORDS] = a->words, out[STATE_OBJECTS] = a->objects;
  out[STATE_LOCK] = number_of(a->lock), out[STATE_WANTED] = a->wanted;
  out[STATE_BUFFERED] = a->in ? a->in->count : 0, out[STATE_CAPACITY] = a->in ? a->in->capacity : 0;
  out[STATE_FEEDER] = id_of(a->in ? a->in->feeder : NULL);
  out[STATE_PEER] = id_of(a->wait == WAIT_ARBITER ? a->out.blocker->owner : NULL);
  out[STATE_PACKET] = CIRCUIT, out[STATE_OP] = out[STATE_RELEASES] = -1;
  for (int packet = 0; a->out.route && packet < CIRCUIT; packet++)
    if (a->out.routes[packet] == a->out.route) out[STATE_PACKET] = packet;
  out[STATE_BUSY] = a->spent[SPAN_BUSY], out[STATE_ON_LOCKS] = a->spent[SPAN_LOCK];
  out[STATE_ON_MEMORY] = a->on_memory;
  out[STATE_ON_STREAMS] = a->spent[SPAN_STREAM] + a->spent[SPAN_CASCADE];
  if (a->slot < SLOT_CORE) {
    describe_channel((channel *)a, out);
  } else if (a->slot == SLOT_CORE) {
    core *c = core_of(a);
    out[STATE_COUNTS_WORK] = c->counts_work;
    out[STATE_ISSUES] = c->meter.work[TW_VECTOR] - c->work_before_run[TW_VECTOR];
    out[STATE_PRODUCTS] = c->meter.work[TW_PRODUCTS] - c->work_before_run[TW_PRODUCTS];
    out[STATE_UNANSWERED] = number_of(c->unanswered);
    out[STATE_SITE] = c->abi.site, out[STATE_PLACE] = (int64_t)(intptr_t)c->abi.place;
    out[STATE_ALONE] = c->services == c->services_at_yield ? c->alone : 0;
    if (a->wait != WAIT_ARBITER && c->cascade_peer) out[STATE_PEER] = c->cascade_peer->agent.id;
  } else if (a->slot == SLOT_COUNT) {
    out[STATE_OP] = e->controller.op, out[STATE_PEER] = id_of(e->controller.awaited);
  }
}

EXPORT void tw_describe_lock(engine *e, int number, int64_t *out) {
  lock *l = &e->tile[number / MAX_LOCKS].lock[number % MAX_LOCKS];
  int64_t values[] = {l->value, l->taken, l->given, id_of(l->acquirer), id_of(l->releaser)};
  memcpy(out, values, sizeof values);
}

/* Fills in `needs_header, dead_end, sinks, hops`, then the sinks' ids, then the hops. */
EXPORT void tw_describe_route(engine *e, int id, int packet, int32_t *out) {
  u32 notices = e->notice_count;
  route *r = route_of(agent_with(e, id), packet);
  e->notice_count = notices;
  *out++ = r->needs_header, *out++ = r->dead_end, *out++ = r->sink_count, *out++ = r->hop_count;
  for (u32 n = 0; n < r->sink_count; n++) *out++ = r->branch[n].sink->consumer->id;
  memcpy(out, r->hop, r->hop_count * sizeof *r->hop);
}

EXPORT int tw_differ(const void *first, const void *second, u64 size) {
  return memcmp(first, second, size) != 0;
}

/* Tells whether memory has changed, at the speed of reading it. */
EXPORT u64 tw_checksum(const uint8_t *bytes, u64 size) {
  const u64 odd = 0x9E3779B97F4A7C15ull;
  u64 lanes[4] = {0}, words[4], sum = 0;
  for (; size >= sizeof words; bytes += sizeof words, size -= sizeof words) {
    memcpy(words, bytes, sizeof words);
    for (int n = 0; n < 4; n++) lanes[n] = __builtin_rotateleft64((lanes[n] + words[n]) * odd, 29);
  }
  for (int n = 0; n < 4; n++) sum = __builtin_rotateleft64((sum + lanes[n]) * odd, 29);
  while (size--) sum = (sum + *bytes++) * odd;
  return sum;
}
