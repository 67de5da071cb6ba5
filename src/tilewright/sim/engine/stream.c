/* Streams. The switches' registers are traced into a tree of sinks for each source and packet id;
 * data then goes from a source to its sinks in runs. */

typedef struct walk {
  agent *source;
  route *route;
  int packet;
} walk;

static void enter_switch(walk *w, tile *t, int slave, int hops, int dropped);

static u32 switch_register(tile *t, u32 group, int number) {
  return *register_at(t, t->facts->switch_base + group + 4 * number);
}

static sink *sink_of(agent *a) {
  if (!a->in && (a->in = calloc(1, sizeof(sink)))) a->in->consumer = a;
  return a->in;
}

static int muxed_to_dma(tile *t, int slot) {
  const struct mux_facts *mux = &SHIM_MUX[slot];
  return t->kind != KIND_SHIM || slot >= SLOT_CORE ||
         bits(*register_at(t, mux->offset), mux->shift, mux->width) == MUX_DMA;
}

static void leave_switch(walk *w, tile *t, int slave, int master, int hops, int dropped) {
  route *r = w->route;
  if (r->hop_count == MAX_HOPS || r->sink_count == MAX_SINKS) { /* A ring. */
    r->dead_end = 1;
    return;
  }
  memcpy(r->hop[r->hop_count++], (int32_t[]){t->index, slave, master}, sizeof *r->hop);
  const struct master_facts *m = &t->facts->master[master];
  if (m->slot >= 0) {
    sink *s = muxed_to_dma(t, m->slot) ? sink_of(agent_in(t, m->slot)) : NULL;
    for (u32 n = 0; n < r->sink_count; n++) r->dead_end |= r->branch[n].sink == s; /* Met itself. */
    if (!s) return;
    s->capacity = MIN(FIFO_WORDS, MAX(s->capacity, END_WORDS + HOP_WORDS * (hops + 1)));
    s->headerless = dropped;
    r->branch[r->sink_count++] = (struct branch){s, dropped, HOP_CYCLES * (hops + 1)};
    return;
  }
  tile *next = tile_at(w->source->engine, t->column + m->across, t->row + m->up);
  if (next) enter_switch(w, next, next->facts->side_base[m->side] + m->channel, hops + 1, dropped);
}

/* The first rule of a port that matches the packet, or 0. */
static u32 matching_rule(walk *w, tile *t, int slave) {
  u32 chosen = 0;
  int chosen_slot = 0;
  for (int slot = 0; slot < PACKET_SLOTS; slot++) {
    u32 rule = switch_register(t, SWITCH_SLOTS, PACKET_SLOTS * slave + slot);
    if (!bits(rule, RULE_ENABLE) || (w->packet ^ bits(rule, RULE_ID)) & bits(rule, RULE_MASK))
      continue;
    if (!chosen) {
      chosen = rule, chosen_slot = slot;
    } else if (bits(rule ^ chosen, RULE_ARBITER) || bits(rule ^ chosen, RULE_MSEL)) {
      notice(w->source, NOTICE_SHADOWED_RULE, t->index << 8 | slave, w->packet,
             chosen_slot << 8 | slot);
      break;
    }
  }
  if (!chosen) notice(w->source, NOTICE_NO_RULE, t->index << 8 | slave, w->packet, 0);
  return chosen;
}

static void enter_switch(walk *w, tile *t, int slave, int hops, int dropped) {
  route *r = w->route;
  u32 config = switch_register(t, SWITCH_SLAVES, slave), rule = 0, before = r->hop_count;
  int by_packet = bits(config, SLAVE_PACKET);
  if (!bits(config, SLAVE_ENABLE)) {
    r->dead_end = 1;
    return;
  }
  if (by_packet) {
    r->needs_header = 1;
    if (w->packet == CIRCUIT || !(rule = matching_rule(w, t, slave))) return;
    if (r->arbiter_count < MAX_SINKS)
      r->arbiter[r->arbiter_count++] = &t->arbiter[bits(rule, RULE_ARBITER) % ARBITERS];
  }
  for (int master = 0; master < t->facts->masters; master++) {
    u32 out = switch_register(t, SWITCH_MASTERS, master);
    if (!bits(out, MASTER_ENABLE) || bits(out, MASTER_PACKET) != by_packet) continue;
    int taken = by_packet ? bits(out, MASTER_ARBITER) == bits(rule, RULE_ARBITER) &&
                                bits(out, MASTER_MSELS) >> bits(rule, RULE_MSEL) & 1
                          : bits(out, MASTER_SLAVE) == slave;
    if (taken)
      leave_switch(w, t, slave, master, hops, dropped || (by_packet && bits(out, MASTER_DROP)));
  }
  r->dead_end |= r->hop_count == before;
}

static route *trace_route(agent *a, int packet) {
  static route nowhere = {.dead_end = 1};
  route **r = &a->out.routes[packet];
  if (!*r && !(*r = malloc(sizeof **r))) return &nowhere;
  memset(*r, 0, offsetof(route, branch));
  (*r)->generation = a->engine->generation;
  int slave = a->tile->facts->source_port[a->slot];
  if (slave >= 0 && muxed_to_dma(a->tile, a->slot))
    enter_switch(&(walk){a, *r, packet}, a->tile, slave, 0, 0);
  else (*r)->dead_end = 1;
  return *r;
}

static inline route *route_of(agent *a, int packet) {
  route *r = a->out.routes[packet];
  return r && r->generation == a->engine->generation ? r : trace_route(a, packet);
}

/* Sinks */

/* Whether a source can copy straight into the consumer's memory. The others take word by word. */
static inline int takes_runs(agent *a) {
  return a->slot < MAX_CHANNELS && !((channel *)a)->compresses;
}

static void sink_append(sink *s, const u32 *words, u32 count, int last, cycles arrival) {
  u32 tail = (s->head + s->count) % FIFO_WORDS, first = MIN(count, FIFO_WORDS - tail);
  memcpy(s->word + tail, words, 4 * first);
  if (first < count) memcpy(s->word, words + first, 4 * (count - first));
  s->count += count;
  s->run[(s->first_run + s->runs++) % FIFO_WORDS] = (struct run){count, last, arrival};
}

/* Takes up to `most` words that lie together and came together. */
static inline struct run sink_take(sink *s, u32 most, const u32 **words) {
  struct run *front = &s->run[s->first_run % FIFO_WORDS], taken = *front;
  taken.count = MIN(MIN(most, front->count), FIFO_WORDS - s->head);
  *words = s->word + s->head;
  s->head = (s->head + taken.count) % FIFO_WORDS, s->count -= taken.count;
  if ((front->count -= taken.count)) taken.last = 0;
  else s->first_run++, s->runs--;
  return taken;
}

/* Room in one branch of a broadcast helps only if that was the narrowest, or if the consumer
 * `wants` so few words that the other branches could buffer them. */
static inline void sink_has_room(sink *s, cycles time, u32 wants) {
  agent *feeder = s->feeder;
  s->drained = time;
  if (feeder && feeder->wait == WAIT_STREAM_OUT &&
      (feeder->out.narrowest == s || wants <= FIFO_WORDS))
    schedule(feeder, time);
}

/* One word with its end mark in bit 32, or -1 if the agent must wait. */
static int64_t stream_get(agent *a) {
  if (!a->in || !a->in->count) return a->wait = WAIT_STREAM_IN, -1;
  const u32 *word;
  struct run run = sink_take(a->in, 1, &word);
  a->wait = WAIT_NOTHING;
  wait_until(a, SPAN_STREAM, run.arrival, a->in->feeder->id, 0);
  sink_has_room(a->in, a->time, 1);
  return *word | (int64_t)run.last << 32;
}

/* Sources */

static void close_packet(agent *a) {
  source *out = &a->out;
  for (u32 n = 0; out->open && n < out->route->arbiter_count; n++) {
    arbiter *held = out->route->arbiter[n];
    held->owner = NULL, held->freed = a->time, held->last_owner = a->id;
    wake_list(&held->waiters, a->time);
  }
  out->open = 0;
}

static void source_reset(agent *a) {
  close_packet(a);
  if (a->out.blocker) leave_list(&a->out.blocker->waiters, a);
  a->out.blocker = NULL, a->out.deferred = a->out.stalled = 0;
}

/* A packet holds every arbiter on its way from its header to its end mark. */
static int claim_arbiters(agent *a, route *r) {
  if (a->out.blocker) leave_list(&a->out.blocker->waiters, a);
  for (u32 n = 0; n < r->arbiter_count; n++) {
    if (!r->arbiter[n]->owner) continue;
    a->wait = WAIT_ARBITER, a->out.blocker = r->arbiter[n];
    join_list(&r->arbiter[n]->waiters, a);
    return 0;
  }
  for (u32 n = 0; n < r->arbiter_count; n++) {
    r->arbiter[n]->owner = a;
    wait_until(a, SPAN_STREAM, r->arbiter[n]->freed, r->arbiter[n]->last_owner, 0);
  }
  a->out.blocker = NULL, a->out.open = 1;
  return 1;
}

/* True if the next word will be read as a packet's header. */
static inline int stream_wants_header(agent *a) {
  if (a->out.open) return 0;
  a->out.route = route_of(a, CIRCUIT);
  return a->out.route->needs_header;
}

/* How many of `wanted` words all sinks can take now. With none, the source is left waiting.
 *
 * If `may_defer`, words that would finish nobody's descriptor are held back: nothing can depend on
 * them, and one long copy later is cheaper. They are sent once the whole array stands still. */
static inline u32 stream_room(agent *a, u32 wanted, int may_defer) {
  source *out = &a->out;
  route *r = out->route;
  u32 room = r->dead_end ? 0 : wanted, useful = wanted;
  for (u32 n = 0; n < r->sink_count; n++) {
    sink *s = r->branch[n].sink;
    u32 direct = channel_room(s->consumer);
    u64 space = (u64)direct + s->capacity - s->count;
    if (space < room) room = (u32)space, out->narrowest = s;
    if (direct || !takes_runs(s->consumer)) useful = MIN(useful, direct);
    s->feeder = a;
  }
  out->deferred = may_defer && room && room < useful && !out->eager;
  if (room && !out->deferred) return a->wait = WAIT_NOTHING, room;
  a->wait = WAIT_STREAM_OUT, out->stalled = 1;
  return 0;
}

static inline void stream_send(agent *a, const u32 *words, u32 count, int last, int is_header) {
  source *out = &a->out;
  route *r = out->route;
  cycles start = a->time;
  agent *slowest = a;
  for (u32 n = 0; n < r->sink_count; n++) {
    sink *s = r->branch[n].sink;
    cycles ready = count > s->capacity ? s->consumer->time - r->branch[n].latency
                   : out->stalled      ? s->drained
                                       : 0;
    if (ready > start) start = ready, slowest = s->consumer;
  }
  out->stalled = out->eager = 0;
  wait_until(a, SPAN_STREAM, start, slowest->id, 0);
  spend_until(a, SPAN_BUSY, after_moving(a, count), 0);
  a->words += count;
  for (u32 n = 0; n < r->sink_count; n++) {
    if (is_header && r->branch[n].drops_header) continue;
    sink *s = r->branch[n].sink;
    agent *consumer = s->consumer;
    cycles arrival = a->time + r->branch[n].latency;
    u32 direct = MIN(count, channel_room(consumer));
    if (direct)
      channel_receive((channel *)consumer, words, direct, last && direct == count,
                      arrival - (count - direct));
    if (direct == count) continue;
    sink_append(s, words + direct, count - direct, last, arrival);
    if (consumer->wait == WAIT_STREAM_IN) schedule(consumer, arrival);
  }
  if (last) close_packet(a);
}

/* Sends one word, which may be a header. False if the agent must wait and try again. */
static int stream_put(agent *a, u32 word, int last) {
  int is_header = stream_wants_header(a);
  if (is_header) {
    if (must_let_others_run(a)) return 0;
    a->out.route = route_of(a, bits(word, HEADER_ID));
    if (!claim_arbiters(a, a->out.route)) return 0;
  }
  if (!stream_room(a, 1, 0)) {
    if (is_header) close_packet(a);
    return 0;
  }
  stream_send(a, &word, 1, last, is_header);
  return 1;
}

static u32 packet_header(tile *t, u32 id, u32 type) {
  u32 header = placed(id, HEADER_ID) | placed(type, HEADER_TYPE) | placed(t->row, HEADER_ROW) |
               placed(t->column, HEADER_COLUMN);
  return header | (u32)!__builtin_parity(header) << 31;
}

/* Wakes the sources that hold words back. False if there are none. */
static int flush_deferred(engine *e) {
  int found = 0;
  for (u32 n = 0; n < e->listed_count; n++) {
    agent *a = e->listed[n];
    if (a->out.deferred) a->out.deferred = 0, a->out.eager = found = 1, schedule(a, a->time);
  }
  return found;
}

static void wake_after_rewiring(engine *e) {
  e->rewired = 0;
  for (u32 n = 0; n < e->listed_count; n++)
    if (e->listed[n]->wait == WAIT_STREAM_OUT) schedule(e->listed[n], e->now);
}
