/* DMA channels: a queue of tasks, each a chain of descriptors between an acquire and a release. */

enum { IDLE, LOADING, ACQUIRING, LOCATING, HEADING, MOVING, RELEASING, HALTED };
enum { DESCRIPTORS_PER_STEP = 16, LONGEST_COPY = 1 << 20 };

static u32 control_of(channel *c) {
  const struct kind_facts *facts = c->agent.tile->facts;
  return *register_at(c->agent.tile,
                      facts->channel_base + 8 * (facts->channels * c->outward + c->number));
}

static inline lock *dma_lock(channel *c, int64_t id) {
  tile *t = c->agent.tile;
  if (t->kind != KIND_MEMORY) return &t->lock[id];
  t = id < 3 * MAX_LOCKS ? tile_at(c->agent.engine, t->column + (int)id / MAX_LOCKS - 1, t->row)
                         : NULL;
  return t ? &t->lock[id % MAX_LOCKS] : NULL;
}

static void halt(channel *c, int reason) { c->state = HALTED, c->agent.wait = reason; }

static void advance_iteration(channel *c, transfer *x) {
  tile *t = c->agent.tile;
  const struct slot_facts *slot = &t->facts->slot[t->facts->iteration_slot];
  int64_t *current = &x->field[FIELD_ITERATION_CURRENT];
  u32 *word =
      register_at(t, t->facts->descriptors + DESCRIPTOR_STRIDE * c->descriptor) + slot->word;
  *current = *current + 1 < x->field[FIELD_ITERATION_WRAP] ? *current + 1 : 0;
  *word = (*word & ~placed(~0u, slot->shift, slot->width)) |
          placed((u32)*current, slot->shift, slot->width);
}

static inline void load_descriptor(channel *c) {
  agent *a = &c->agent;
  tile *t = a->tile;
  if (c->descriptor >= t->facts->descriptor_count) return halt(c, WAIT_BAD_DESCRIPTOR);
  transfer *x = decoded(t, c->descriptor);
  const int64_t *f = x->field;
  if (RARELY(!f[FIELD_VALID])) return halt(c, WAIT_BAD_DESCRIPTOR);
  c->compresses = RARELY(f[FIELD_COMPRESSION]) && bits(control_of(c), CHANNEL_COMPRESSION);
  c->packed_at = c->packed_count = 0;
  c->transfer = x, c->remaining = (u32)f[FIELD_LENGTH];
  c->address = f[FIELD_ADDRESS] + 4 * f[FIELD_ITERATION_CURRENT] * f[FIELD_ITERATION_STEP];
  if (f[FIELD_ITERATION_WRAP] > 1) advance_iteration(c, x);
  c->acquires = f[FIELD_ACQUIRE_ENABLE] ? dma_lock(c, f[FIELD_ACQUIRE_ID]) : NULL;
  c->releases = f[FIELD_RELEASE_VALUE] ? dma_lock(c, f[FIELD_RELEASE_ID]) : NULL;
  if (RARELY((f[FIELD_ACQUIRE_ENABLE] && !c->acquires) || (f[FIELD_RELEASE_VALUE] && !c->releases)))
    return halt(c, WAIT_NO_SUCH_LOCK);
  if (t->kind == KIND_SHIM) c->word_ticks = ticks_per_word(a->engine, x);
  a->time += DESCRIPTOR_CYCLES;
  c->state = ACQUIRING;
}

static void start_task(channel *c) {
  agent *a = &c->agent;
  u32 control = control_of(c);
  c->task = c->queue[0];
  memmove(c->queue, c->queue + 1, --c->queued * sizeof(task));
  c->ends_on_last = !c->outward && bits(control, CHANNEL_END_ON_LAST);
  if (!c->outward &&
      (bits(control, CHANNEL_OUT_OF_ORDER) || bits(control, CHANNEL_END_ON_LAST) > 1))
    notice_once(a, NOTICE_CHANNEL_MODE, control, 0, 0);
  if (RARELY(a->engine->recording) && c->task.time > a->time)
    append_record(a, SPAN_IDLE, a->time, c->task.time,
                  (int64_t)a->engine->controller.agent.id << CAUSE_SHIFT);
  a->time = MAX(a->time, c->task.time), a->wait = WAIT_NOTHING;
  mark(a, SPAN_TASK_STARTED, c->task.op);
  if (RARELY(c->watched)) notice(a, NOTICE_TASK_STARTED, c->task.op, a->words, 0);
  if (a->tile->kind == KIND_SHIM) { /* A task in the queue asks for host memory meanwhile. */
    cycles latency = c->outward ? a->engine->costs.read_start : a->engine->costs.write_start;
    a->time = MAX(a->time, c->task.time + paced(a, latency));
  }
  c->descriptor = c->task.first;
  load_descriptor(c);
}

/* The instruction stream cannot know that a task has ended until a later wait of its own returns:
 * each such wait begins an epoch. */
static u32 unconfirmed_tasks(channel *c) {
  u32 epoch = c->agent.engine->controller.epoch;
  if (c->confirmed_epoch != epoch) c->confirmed_epoch = epoch, c->unconfirmed = 0;
  return c->unconfirmed;
}

static void drop_claims(channel *c, task *done) {
  for (; done->chain; done->chain &= done->chain - 1) {
    struct claim *claim = &c->agent.tile->claim[__builtin_ctz(done->chain)];
    claim->tasks--, claim->epoch = c->agent.engine->controller.epoch;
  }
}

/* A token is a packet from the tile's control port, which must leave a shim to the south. Every
 * compiler routes a shim's own. */
static int reaches_controller(tile *t) {
  agent *port = agent_in(t, SLOT_CONTROL);
  engine *e = port->engine;
  u32 notices = e->notice_count;
  int stop = e->stop, reaches = t->kind == KIND_SHIM;
  for (int packet = 0; !reaches && packet < PACKET_IDS; packet++) {
    route *r = route_of(port, packet);
    for (u32 n = 0; n < r->hop_count; n++) {
      tile *on = &e->tile[r->hop[n][0]];
      const struct master_facts *m = &on->facts->master[r->hop[n][2]];
      reaches |= on->kind == KIND_SHIM && m->slot < 0 && m->up < 0;
    }
  }
  e->notice_count = notices, e->stop = stop; /* The ids that it does not use need no rule. */
  return reaches;
}

static void finish_task(channel *c) {
  agent *a = &c->agent;
  controller *host = &a->engine->controller;
  mark(a, SPAN_TASK_FINISHED, c->task.op);
  drop_claims(c, &c->task);
  c->unconfirmed = unconfirmed_tasks(c) + 1;
  c->state = IDLE, a->wait = WAIT_TASK;
  if (!c->task.token || (c->lost_token = !reaches_controller(a->tile))) return;
  host->unserved++;
  c->token_time[(c->first_token + c->tokens++) % 16] = a->time + a->engine->costs.token;
  if (host->awaited == a) schedule(&host->agent, a->time + a->engine->costs.token);
}

static inline void finish_descriptor(channel *c) {
  const int64_t *f = c->transfer->field;
  if (c->releases) lock_release(&c->agent, c->releases, (int32_t)f[FIELD_RELEASE_VALUE]);
  mark(&c->agent, SPAN_DESCRIPTOR_FINISHED, c->descriptor);
  c->agent.objects++;
  c->state = LOADING;
  if (f[FIELD_USE_NEXT]) c->descriptor = (u32)f[FIELD_NEXT_ID];
  else if (c->task.repeats) c->task.repeats--, c->descriptor = c->task.first;
  else finish_task(c);
}

/* Marks the words that a tile receives, and looks for gaps in those that it sends. */
static void track_written(channel *c) {
  transfer *x = (transfer *)c->transfer;
  settle(c->agent.engine, bit_of(c->agent.tile));
  uint8_t *marks = mark_of(c->agent.engine, c->at);
  if (!c->outward) memset(marks, WRITTEN, x->extent);
  int is_dense = x->extent == (u64)x->field[FIELD_LENGTH];
  const uint8_t *gap =
      c->agent.engine->checks && is_dense ? memchr(marks, UNWRITTEN, x->extent) : NULL;
  if (gap) notice_once(&c->agent, NOTICE_SENDS_UNWRITTEN, c->address, gap - marks, x->extent);
  x->all_written = gap || x->field[FIELD_ITERATION_WRAP] == 1;
}

/* Whether `part` moves only a part of the memory that `whole` moves. */
static int moves_part_of(const channel *part, const channel *whole) {
  u64 size = 4 * part->transfer->extent, whole_size = 4 * whole->transfer->extent;
  return part->outward != whole->outward && size < whole_size &&
         part->address - whole->address < whole_size;
}

/* A lock counts releases, and does not know whose they were. An agent has just taken `units` of
 * one that several channels release: each of those that share its object must have given one. */
static void check_givers(agent *a, lock *l, int32_t units) {
  tile *t = &a->engine->tile[l->number / MAX_LOCKS];
  channel *missing = NULL;
  int32_t from_channels = 0;
  for (channel *c = t->channel; c < t->channel + 2 * MAX_CHANNELS; c++) {
    int32_t given = 0;
    for (int32_t n = 1; n <= units; n++) given += l->giver[(l->head - n) % LOCK_RING] == c->agent.id;
    from_channels += given;
    if (given || c->state == IDLE || c->state == HALTED || c->releases != l) continue;
    if (a->slot == SLOT_CORE || (a->tile == t && moves_part_of(c, (channel *)a))) missing = c;
  }
  if (missing && from_channels == units)
    notice_once(a, NOTICE_UNEVEN_LOCK, l->number, missing->agent.id, missing->address);
}

/* False if the address is in no buffer known so far: Python then looks for one. */
static inline int begin_moving(channel *c) {
  agent *a = &c->agent;
  const transfer *x = c->transfer;
  c->at = x->plain || !c->outward ? locate(c, c->address, x->extent) : NULL;
  if (RARELY(!c->at) && a->tile->kind == KIND_SHIM && c->remaining && a->wait != WAIT_HOST &&
      !region_with(a->engine, c->address)) {
    a->wait = WAIT_HOST;
    notice(a, NOTICE_UNKNOWN_ADDRESS, c->address, 0, 0);
    schedule(a, a->time);
    return 0;
  }
  if (RARELY(a->tile->written && !x->all_written) && c->at) track_written(c);
  a->wait = WAIT_NOTHING, c->in_run = 0;
  memset(c->index, 0, sizeof c->index);
  c->state = MOVING;
  if (c->outward && x->field[FIELD_PACKET_ENABLE]) {
    c->header = packet_header(a->tile, x->field[FIELD_PACKET_ID], x->field[FIELD_PACKET_TYPE]);
    c->state = HEADING;
  }
  return 1;
}

/* Words for a borrowed memory must outlast this step. */
static const u32 *packed_for(engine *e, const route *r, const u32 *words, u32 count) {
  u64 memories = 0;
  for (u32 n = 0; n < r->sink_count; n++) memories |= bit_of(r->branch[n].sink->consumer->tile);
  if (!(memories & e->lent) || count > STAGING_WORDS || words == staging(e)) return words;
  return memcpy(staging(e), words, 4 * (size_t)count);
}

static inline int send_words(channel *c) {
  agent *a = &c->agent;
  if (stream_wants_header(a)) { /* The data itself starts with one. */
    c->header = *gather(c, 1), c->state = HEADING;
    notice_once(a, NOTICE_HEADER_FROM_DATA, c->header, c->task.op, 0);
    return 1;
  }
  u32 most = c->at && !c->transfer->levels ? LONGEST_COPY : STAGING_WORDS;
  u32 count = stream_room(a, MIN(c->remaining, most), 1);
  if (!count) return 0;
  const u32 *words = gather(c, count);
  if (RARELY(a->engine->lent)) words = packed_for(a->engine, a->out.route, words, count);
  a->engine->progress += a->tile->kind == KIND_SHIM;
  stream_send(a, words, count, at_packet_end(c), 0);
  return 1;
}

static inline u32 channel_room(agent *a) {
  channel *c = (channel *)a;
  int is_ready = takes_runs(a) && c->state == MOVING && a->wait == WAIT_STREAM_IN;
  return is_ready && !a->in->count ? c->remaining : 0;
}

static inline void take_words(channel *c, const u32 *words, u32 count, int last, cycles arrival) {
  agent *a = &c->agent;
  scatter(c, words, count);
  if (arrival - count > a->time) wait_until(a, SPAN_STREAM, arrival - count, a->in->feeder->id, 0);
  spend_until(a, SPAN_BUSY, after_moving(a, count), 0);
  a->words += count, c->landed = a->time;
  a->engine->progress += a->tile->kind == KIND_SHIM;
  if (last && c->ends_on_last) c->remaining = 0;
}

static inline void channel_receive(channel *c, const u32 *words, u32 count, int last,
                                   cycles arrival) {
  take_words(c, words, count, last, arrival);
  if (!c->remaining) c->agent.wait = WAIT_NOTHING, schedule(&c->agent, 0);
}

static inline int receive_words(channel *c) {
  sink *s = c->agent.in;
  while (s && s->count && c->remaining) {
    const u32 *words;
    struct run run = sink_take(s, c->remaining, &words);
    take_words(c, words, run.count, run.last, run.arrival);
  }
  c->agent.wait = c->remaining ? WAIT_STREAM_IN : WAIT_NOTHING;
  if (s) sink_has_room(s, c->agent.time, c->remaining);
  return !c->remaining;
}

static void channel_step(agent *a) {
  channel *c = (channel *)a;
  for (int budget = DESCRIPTORS_PER_STEP; budget;) {
    switch (c->state) {
    case IDLE:
      /* Tasks and descriptors are taken in order with the controller's writes. */
      if (!c->queued || must_let_others_run(a)) return;
      start_task(c);
      break;
    case LOADING:
      if (RARELY(a->tile->kind == KIND_SHIM) && must_let_others_run(a)) return;
      load_descriptor(c);
      break;
    case ACQUIRING:
      if (c->acquires &&
          !lock_acquire(a, c->acquires, (int32_t)c->transfer->field[FIELD_ACQUIRE_VALUE]))
        return;
      if (RARELY(c->transfer->field[FIELD_ACQUIRE_VALUE] < -1) && c->acquires && a->engine->checks)
        check_givers(a, c->acquires, (int32_t)-c->transfer->field[FIELD_ACQUIRE_VALUE]);
      c->state = LOCATING;
      /* fall through */
    case LOCATING:
      if (must_let_others_run(a)) return; /* So that a race on memory goes as it would in time. */
      if (!begin_moving(c)) return;
      break;
    case HEADING:
      if (!stream_put(a, c->header, at_packet_end(c))) return;
      c->state = MOVING;
      /* fall through */
    case MOVING:
      if (RARELY(c->compresses) && !(c->outward ? send_compressed(c) : receive_compressed(c)))
        return;
      if (c->remaining && !(c->outward ? send_words(c) : receive_words(c))) return;
      if (c->remaining || c->state != MOVING) {
        budget--;
        break;
      }
      c->state = RELEASING;
      /* fall through */
    case RELEASING: {
      int32_t value = (int32_t)c->transfer->field[FIELD_RELEASE_VALUE];
      int in_order = a->engine->strict || (c->releases && lock_would_overflow(c->releases, value));
      if (RARELY(in_order) && must_let_others_run(a)) return;
      finish_descriptor(c);
      budget--;
      break;
    }
    default: return;
    }
  }
  schedule(a, a->time);
}

/* The descriptors that a shim's task will use, one bit each. */
static u32 chain_from(tile *t, u32 descriptor) {
  u32 chain = 0;
  while (!(chain >> descriptor & 1)) {
    chain |= 1u << descriptor;
    const int64_t *f = decoded(t, descriptor)->field;
    if (f[FIELD_USE_NEXT]) descriptor = (u32)f[FIELD_NEXT_ID];
  }
  return chain;
}

static void push_task(channel *c, u32 value, cycles time) {
  agent *a = &c->agent;
  tile *t = a->tile;
  controller *host = &a->engine->controller;
  if (c->queued == QUEUE_DEPTH) {
    if (c->queue[0].run == host->run) notice_once(a, NOTICE_PUSH_DROPPED, 0, 0, 0);
    c->overflowed = 1;
    return;
  }
  u32 first = bits(value, 0, t->facts->descriptor_bits);
  u32 chain = t->kind == KIND_SHIM ? chain_from(t, first) : 0;
  u32 op = a->engine->configuring ? NO_OP : host->op;
  c->queue[c->queued++] = (task){
      first, bits(value, QUEUE_REPEAT), bits(value, QUEUE_TOKEN), op, host->run, chain, time};
  for (; chain; chain &= chain - 1) {
    struct claim *claim = &t->claim[__builtin_ctz(chain)];
    claim->tasks++, claim->op = op, claim->agent = a->id;
  }
  if (c->state != IDLE) return;
  if (c->queued == 1 && (a->time <= time || a->engine->configuring)) start_task(c);
  schedule(a, a->time);
}

static void channel_reset(channel *c) {
  agent *a = &c->agent;
  drop_claims(c, &c->task);
  while (c->queued) drop_claims(c, &c->queue[--c->queued]);
  stop_waiting(a);
  source_reset(a);
  c->state = IDLE, c->transfer = NULL, c->remaining = c->overflowed = c->unconfirmed = 0;
  a->wait = WAIT_TASK;
}

/* A task may outlive its run, as that of a trace does. Its buffer may not. */
static void forget_run(channel *c) {
  drop_claims(c, &c->task);
  for (u32 n = 0; n < c->queued; n++) drop_claims(c, &c->queue[n]);
  if (c->agent.tile->kind == KIND_SHIM) c->at = NULL;
  c->landed = c->awaited_until = 0;
}

static u32 channel_status(channel *c) {
  int wait = c->agent.wait, on_stream = wait == WAIT_STREAM_IN || wait == WAIT_STREAM_OUT;
  int runs = c->state != IDLE || c->queued;
  return placed(runs ? 2 : 0, STATUS_STATE) | placed(wait == WAIT_LOCK, STATUS_LOCK) |
         placed(on_stream, STATUS_STREAM) | placed(c->overflowed, STATUS_OVERFLOW) |
         placed(runs, STATUS_RUNNING) | placed(c->queued, STATUS_QUEUED) |
         placed(c->descriptor, STATUS_DESCRIPTOR);
}
