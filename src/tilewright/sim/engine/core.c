/* Cores: each runs on a fiber, and reaches the rest of the array through these services. */

enum { SLICE_CYCLES = 50000 };

static inline core *core_of(agent *a) { return (core *)((char *)a - offsetof(core, agent)); }

/* Bank conflicts are charged at their average rate, whatever the addresses. A core runs ahead of
 * the DMAs, so it cannot see what they do meanwhile. It expects a channel to move an object as soon
 * as it has released that object to the channel. */
static inline void expect_transfer(core *c, const channel *mover) {
  struct overlap *o = &c->overlap[2 * mover->outward + mover->number % 2];
  if (o->until < c->agent.time) o->from = o->until = c->agent.time;
  o->until += mover->transfer->field[FIELD_LENGTH];
  c->overlaps_until = MAX(c->overlaps_until, o->until);
}

static void core_begin_run(core *c) {
  c->abi.run++;
  forget_stretches(c);
  if (c->agent.engine->details) meter_begin_run(c);
  memset(c->overlap, 0, sizeof c->overlap);
  c->overlaps_until = c->overlapped = 0;
}

/* The stalls of a core that computes from its present time until `end`. */
static cycles bank_conflicts(core *c, cycles end) {
  for (struct overlap *o = c->overlap; o < c->overlap + CORE_CHANNELS; o++)
    if (o->until > c->agent.time) c->overlapped += MAX(0, MIN(end, o->until) - MAX(c->agent.time, o->from));
  cycles words = c->agent.engine->costs.conflict_words;
  if (c->overlapped < words) return 0;
  cycles stalls = c->overlapped / words;
  c->overlapped -= stalls * words, c->agent.on_memory += stalls;
  return stalls;
}

/* Books what the core has computed since the last service. */
static agent *book(core *c) {
  tw_core *abi = &c->abi;
  agent *a = &c->agent;
  cycles end = a->time + paced(a, abi->cycles - a->time);
  cycles stalls = a->time < c->overlaps_until ? bank_conflicts(c, end) : 0;
  if (RARELY(c->counts_work || a->engine->recording)) record_work(c, end, stalls);
  spend_until(a, SPAN_BUSY, end + stalls, abi->site);
  c->services++;
  if (RARELY(a->engine->strict)) catch_up(c);
  return a;
}

static __attribute__((noinline)) agent *enter_in_full(core *c) {
  come_back(c);
  if (c->abi.follows_calls || c->abi.cycles - c->agent.time >= LONG_STRETCH) end_stretch(c);
  return book(c);
}

/* Begins a service. With small objects most time goes here, so the plain case comes first. */
INLINE agent *enter(tw_core *abi) {
  core *c = (core *)abi;
  agent *a = &c->agent;
  if (RARELY(c->returns_to)) return enter_in_full(c);
  cycles length = abi->cycles - a->time;
  if (RARELY(abi->follows_calls | c->counts_work | a->engine->recording | a->engine->strict) ||
      RARELY((u64)length >= LONG_STRETCH))
    return enter_in_full(c);
  if (a->time < c->overlaps_until) length += bank_conflicts(c, abi->cycles);
  a->spent[SPAN_BUSY] += length, a->time += length, c->services++;
  return a;
}

INLINE void leave(tw_core *abi, u32 detail) {
  core *c = (core *)abi;
  abi->cycles = c->agent.time + SERVICE_CYCLES;
  if (RARELY(c->abi.follows_calls)) begin_stretch(c, detail);
  else settle(c->agent.engine, c->reach);
}

static void halt_core(core *c, int reason) {
  c->agent.wait = reason;
  for (;;) suspend(c);
}

static inline lock *core_lock(core *c, u32 id) {
  u32 count = KINDS[KIND_CORE].locks;
  if (RARELY(id >= TW_WINDOWS * count || !c->locks[id / count])) halt_core(c, WAIT_NO_SUCH_LOCK);
  return c->locks[id / count] + id % count;
}

/* The core passes something on, so its inputs so far have led to a result. */
static inline void note_answer(core *c) { c->taken = c->unanswered = NULL; }

static void serve_acquire(tw_core *abi, u32 id, int32_t value) {
  core *c = (core *)abi;
  agent *a = enter(abi);
  lock *l = core_lock(c, id);
  mark(a, SPAN_ACQUIRE_REQUEST, 0);
  if (value >= 0) catch_up(c);
  if (!lock_acquire(a, l, value)) {
    do suspend(c);
    while (!lock_acquire(a, l, value));
    abi->deadline = a->time + SLICE_CYCLES; /* Others have had their turn. */
  }
  if (RARELY(value < -1) && a->engine->checks) check_givers(a, l, -value);
  if (l->releaser && l->releaser->slot < SLOT_MM2S) c->taken = l;
  leave(abi, id);
}

static void serve_release(tw_core *abi, u32 id, int32_t value) {
  core *c = (core *)abi;
  agent *a = enter(abi);
  lock *l = core_lock(c, id);
  if (RARELY(lock_would_overflow(l, value))) catch_up(c);
  agent *taker = l->waiters ? l->waiters : l->acquirer;
  if (c->taken && (!taker || taker->slot < SLOT_MM2S)) c->unanswered = c->taken;
  if (taker && taker->slot >= SLOT_MM2S)
    note_answer(c), c->has_answered |= taker->slot < SLOT_CORE;
  if (taker && taker->slot < SLOT_CORE && ((channel *)taker)->transfer)
    expect_transfer(c, (channel *)taker);
  lock_release(a, l, value);
  if (RARELY(l->watched == WATCH_AND_PAUSE)) schedule(a, 0), suspend(c);
  leave(abi, id);
}

static u64 serve_stream_get(tw_core *abi) {
  agent *a = enter(abi);
  int64_t word;
  mark(a, SPAN_STREAM_GET, 0);
  while ((word = stream_get(a)) < 0) suspend((core *)abi);
  leave(abi, AFTER_ANOTHER);
  return (u64)word;
}

static void serve_stream_put(tw_core *abi, u32 word, u32 last) {
  agent *a = enter(abi);
  mark(a, SPAN_STREAM_PUT, 0);
  note_answer((core *)abi);
  while (!stream_put(a, word, last != 0)) suspend((core *)abi);
  leave(abi, AFTER_ANOTHER);
}

/* A core that polls in vain is not getting on. It keeps the array from ever standing still, which
 * is what the sources that hold words back wait for. */
static void polled_in_vain(core *c) {
  agent *a = &c->agent;
  if (a->out.blocker) leave_list(&a->out.blocker->waiters, a);
  a->wait = WAIT_NOTHING, a->out.blocker = NULL, c->services--;
  flush_deferred(a->engine);
}

static int64_t serve_stream_try_get(tw_core *abi) {
  agent *a = enter(abi);
  catch_up((core *)abi);
  int64_t word = stream_get(a);
  if (word < 0) polled_in_vain((core *)abi);
  leave(abi, AFTER_ANOTHER);
  return word;
}

static u32 serve_stream_try_put(tw_core *abi, u32 word, u32 last) {
  agent *a = enter(abi);
  int sent;
  catch_up((core *)abi);
  while (!(sent = stream_put(a, word, last != 0)) && a->caught_up) suspend((core *)abi);
  if (sent) note_answer((core *)abi);
  else polled_in_vain((core *)abi);
  leave(abi, AFTER_ANOTHER);
  return sent;
}

/* The core at the other end of the cascade, if both ends point at each other. */
static core *cascade_peer(core *c, int outward) {
  tile *t = c->agent.tile;
  u32 own = *register_at(t, CASCADE_CONTROL);
  int across = outward ? bits(own, CASCADE_TO_EAST) : bits(own, CASCADE_FROM_WEST);
  int sign = outward ? 1 : -1;
  tile *other = tile_at(c->agent.engine, t->column + sign * across, t->row - sign * !across);
  if (!other || other->kind != KIND_CORE) return NULL;
  u32 theirs = *register_at(other, CASCADE_CONTROL);
  int agrees =
      across == (outward ? bits(theirs, CASCADE_FROM_WEST) : bits(theirs, CASCADE_TO_EAST));
  return agrees ? &other->core : NULL;
}

static void serve_cascade_get(tw_core *abi, void *bytes) {
  core *c = (core *)abi;
  agent *a = enter(abi);
  mark(a, SPAN_CASCADE_GET, 0);
  for (c->cascade_peer = cascade_peer(c, 0); !c->cascade_count; suspend(c))
    a->wait = WAIT_CASCADE_IN;
  u32 at = c->cascade_head++ % CASCADE_DEPTH;
  a->wait = WAIT_NOTHING, c->cascade_count--;
  memcpy(bytes, c->cascade[at], TW_CASCADE_BYTES);
  core *peer = c->cascade_peer;
  wait_until(a, SPAN_CASCADE, c->cascade_time[at], peer ? peer->agent.id : a->id, 0);
  c->cascade_time[at] = a->time; /* From now on, when the slot became free. */
  if (peer && peer->agent.wait == WAIT_CASCADE_OUT) schedule(&peer->agent, a->time);
  leave(abi, AFTER_ANOTHER);
}

static void serve_cascade_put(tw_core *abi, const void *bytes) {
  core *c = (core *)abi, *peer;
  agent *a = enter(abi);
  mark(a, SPAN_CASCADE_PUT, 0);
  note_answer(c);
  while (!(peer = c->cascade_peer = cascade_peer(c, 1)) || peer->cascade_count == CASCADE_DEPTH)
    a->wait = WAIT_CASCADE_OUT, suspend(c);
  u32 at = (peer->cascade_head + peer->cascade_count++) % CASCADE_DEPTH;
  a->wait = WAIT_NOTHING;
  wait_until(a, SPAN_CASCADE, peer->cascade_time[at], peer->agent.id, 0);
  memcpy(peer->cascade[at], bytes, TW_CASCADE_BYTES);
  peer->cascade_time[at] = a->time;
  if (peer->agent.wait == WAIT_CASCADE_IN) schedule(&peer->agent, a->time);
  leave(abi, AFTER_ANOTHER);
}

static void serve_event(tw_core *abi, u32 number) {
  mark(enter(abi), SPAN_INSTRUCTION_EVENT, number);
  ((core *)abi)->services--;
  leave(abi, number);
}

static agent *enter_bus(tw_core *abi) {
  core *c = (core *)abi;
  agent *a = enter(abi);
  c->services--;
  for (catch_up(c); !bits(*register_at(a->tile, BUS_CONTROL), BUS_ENABLE); suspend(c))
    a->wait = WAIT_BUS;
  a->wait = WAIT_NOTHING;
  return a;
}

static u32 serve_read(tw_core *abi, u32 offset) {
  agent *a = enter_bus(abi);
  check_access(a, offset % TILE_SPACE, 0);
  while (awaits_counters(a, a->tile, offset % TILE_SPACE, 1)) suspend((core *)abi);
  u32 value = read_register(a->tile, offset % TILE_SPACE, a->time);
  leave(abi, AFTER_ANOTHER);
  return value;
}

static u64 serve_timer(tw_core *abi) {
  core *c = (core *)abi;
  agent *a = enter(abi);
  u32 offset = a->tile->facts->timer[0];
  c->services--;
  for (catch_up(c); awaits_counters(a, a->tile, offset, 2);) suspend(c);
  abi->cycles = a->time;
  u64 high = read_register(a->tile, offset + 4, a->time);
  u64 time = high << 32 | read_register(a->tile, offset, a->time);
  begin_stretch(c, AFTER_ANOTHER);
  return time;
}

static void serve_write(tw_core *abi, u32 offset, u32 value) {
  agent *a = enter_bus(abi);
  check_access(a, offset % TILE_SPACE, 1);
  write_register(a->tile, offset % TILE_SPACE, value, a);
  schedule(a, a->time); /* It may have stopped or reset itself. */
  suspend((core *)abi);
  leave(abi, AFTER_ANOTHER);
}

static void serve_cross(tw_core *abi) {
  core *c = (core *)abi;
  come_back(c);
  end_stretch(c);
  begin_stretch(c, AFTER_CROSSING);
}

/* These three interrupt a stretch, and do not end it. */

static void serve_yield(tw_core *abi) {
  core *c = (core *)abi;
  int64_t took = nanoseconds() - c->clock_at_yield;
  come_back(c);
  c->alone = c->services == c->services_at_yield ? c->alone + took : 0;
  c->abi.follows_calls |= abi->cycles - c->agent.time >= LONG_STRETCH;
  agent *a = book(c);
  c->services_at_yield = c->services;
  if (abi->request) notice(a, NOTICE_CORE_FAULT, (int64_t)(intptr_t)abi->request, 0, 0);
  schedule(a, a->time);
  suspend(c);
  abi->cycles = a->time, abi->deadline = a->time + SLICE_CYCLES, abi->request = NULL;
  continue_stretch(c);
  c->clock_at_yield = nanoseconds();
}

static void serve_fault(tw_core *abi, const tw_fault *fault) {
  core *c = (core *)abi;
  come_back(c);
  notice(&c->agent, NOTICE_CORE_FAULT, (int64_t)(intptr_t)fault, 0, 0);
  if (fault->fatal) halt_core(c, WAIT_FAULTED);
  schedule(&c->agent, 0);
  suspend(c);
  settle(c->agent.engine, c->reach);
  c->clock_at_yield = nanoseconds(); /* What Python did meanwhile is not the core's time. */
}

static tile *behind_window(tile *t, int window) {
  const int *way = CORE_WINDOWS[window];
  tile *owner = tile_at(t->core.agent.engine, t->column + way[0], t->row + way[1]);
  return owner && owner->kind == KIND_CORE ? owner : NULL;
}

static void serve_open_window(tw_core *abi, u32 window) {
  core *c = (core *)abi;
  come_back(c);
  settle(c->agent.engine, c->reach | bit_of(behind_window(c->agent.tile, window)));
  abi->closed &= ~(1u << window), c->reach |= bit_of(behind_window(c->agent.tile, window));
}

static const tw_services SERVICES = {
    .acquire = serve_acquire,
    .release = serve_release,
    .stream_get = serve_stream_get,
    .stream_put = serve_stream_put,
    .cascade_get = serve_cascade_get,
    .cascade_put = serve_cascade_put,
    .event = serve_event,
    .read_register = serve_read,
    .write_register = serve_write,
    .yield = serve_yield,
    .fault = serve_fault,
    .stream_try_get = serve_stream_try_get,
    .stream_try_put = serve_stream_try_put,
    .open_window = serve_open_window,
    .cross = serve_cross,
};

static void fiber_main(void *argument) {
  core *c = argument;
  settle(c->agent.engine, c->reach);
  c->entry(&c->abi);
  enter(&c->abi);
  *register_at(c->agent.tile, CORE_CONTROL) &= ~placed(1, CORE_ENABLE);
  halt_core(c, WAIT_DONE);
}

static void core_step(agent *a) {
  core *c = core_of(a);
  engine *e = a->engine;
  if (RARELY(c->is_away)) end_absence(c);
  if (!c->entry || !bits(*register_at(a->tile, CORE_CONTROL), CORE_ENABLE)) return;
  fiber_switch(&e->scheduler, e->running = &c->fiber);
  e->running = &e->scheduler;
  if (RARELY(c->awaits_posting)) c->awaits_posting = 0, post(e, c, c, NULL, 0);
}

static void core_reset(core *c) {
  end_absence(c), forget_stretches(c);
  stop_waiting(&c->agent);
  source_reset(&c->agent);
  c->entry = NULL, c->taken = c->unanswered = NULL, c->started = c->has_answered = 0,
  c->agent.wait = WAIT_DISABLED;
}

static void core_control_changed(core *c, u32 value, cycles time) {
  if (bits(value, CORE_RESET)) return core_reset(c);
  if (!bits(value, CORE_ENABLE)) return;
  if (c->started) return schedule(&c->agent, time);
  c->started = 1, c->agent.time = MAX(c->agent.time, time);
  notice(&c->agent, NOTICE_CORE_ENABLED, 0, 0, 0);
}

/* Python answers NOTICE_CORE_ENABLED with the code that program memory names. */
EXPORT int tw_start_core(engine *e, int index, tw_entry entry, void *context, int counts_work) {
  tile *t = &e->tile[index];
  core *c = &t->core;
  if (!fiber_start(&c->fiber, c)) return 0;
  c->abi = (tw_core){
      .cycles = c->agent.time,
      .deadline = c->agent.time + SLICE_CYCLES,
      .services = &SERVICES,
      .image = register_at(t, PROGRAM_MEMORY),
      .stack_bytes = STACK_BYTES,
      .column = t->column,
      .row = t->row,
      .site = TW_NO_SITE,
      .context = context,
      .meter = &c->meter,
  };
  meter_start(c, counts_work);
  c->meter.timer = serve_timer;
  for (int n = 0; n < TW_WINDOWS; n++) {
    tile *owner = behind_window(t, n);
    if (!owner) continue;
    open_memory(owner);
    c->abi.closed |= (owner != t) << n;
    c->abi.window[n] = (uint8_t *)owner->space, c->abi.written[n] = owner->written;
    c->locks[n] = owner->lock;
  }
  c->reach = bit_of(t), c->entry = entry, c->agent.wait = WAIT_NOTHING, c->alone = 0, c->services++;
  schedule(&c->agent, 0);
  return 1;
}
