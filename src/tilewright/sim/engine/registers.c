/* What reading and writing a tile's addresses does, and the control port that does it by packet. */

/* The position of `offset` in a table of `count` entries from `base`, or -1. */
static inline int entry_in(u32 offset, u32 base, u32 stride, u32 count) {
  return offset - base < stride * count ? (int)((offset - base) / stride) : -1;
}

static int descriptor_at(tile *t, u32 offset) {
  return entry_in(offset, t->facts->descriptors, DESCRIPTOR_STRIDE, t->facts->descriptor_count);
}

static int lock_at(tile *t, u32 offset) {
  return offset % LOCK_STRIDE ? -1
                              : entry_in(offset, t->facts->lock_base, LOCK_STRIDE, t->facts->locks);
}

static channel *channel_at(tile *t, u32 offset) {
  int count = t->facts->channels, n = entry_in(offset, t->facts->channel_base, 8, 2 * count);
  return n < 0 ? NULL : &t->channel[n / count * MAX_CHANNELS + n % count];
}

static u32 core_status(core *c) {
  u32 control = *register_at(c->agent.tile, CORE_CONTROL);
  return placed(bits(control, CORE_ENABLE), CORE_ENABLE) |
         placed(bits(control, CORE_RESET), CORE_RESET) |
         placed(c->agent.wait == WAIT_DONE, CORE_DONE);
}

/* Python keeps a tile's counters and timers once any of their registers has been written. It works
 * them out from the records, and puts them in their places before each read. */
static int is_of_counters(tile *t, u32 offset) {
  const struct kind_facts *facts = t->facts;
  for (int module = 0; module < 2; module++)
    if (offset - facts->counter_block[module][0] < facts->counter_block[module][1] ||
        offset == facts->timer_control[module] || offset - facts->timer_trigger[module] < 16)
      return 1;
  return 0;
}

/* True if the agent is queued, and must ask again before it reads. */
static int awaits_counters(agent *a, tile *t, u32 offset, u32 words) {
  if (!t->has_counters || !(is_of_counters(t, offset) || is_of_counters(t, offset + 4 * words - 4)))
    return 0;
  if (a->has_asked) return a->has_asked = 0;
  if (must_let_others_run(a)) return 1;
  notice(a, NOTICE_COUNTERS_READ, t->index, a->time, 0);
  schedule(a, a->time);
  return a->has_asked = 1;
}

static u32 read_register(tile *t, u32 offset, cycles time) {
  const struct kind_facts *facts = t->facts;
  int n;
  if ((n = lock_at(t, offset)) >= 0) return t->lock[n].value;
  for (int outward = 0; outward < 2; outward++)
    if ((n = entry_in(offset, facts->channel_status[outward], 4, facts->channels)) >= 0)
      return channel_status(&t->channel[outward * MAX_CHANNELS + n]);
  if (t->kind == KIND_CORE && offset == CORE_STATUS) return core_status(&t->core);
  for (int module = 0; module < 2 && !t->has_counters; module++)
    if ((n = entry_in(offset, facts->timer[module], 4, 2)) >= 0) return (u32)(time >> 32 * n);
  if (offset < facts->memory_size) open_memory(t), settle(t->core.agent.engine, bit_of(t));
  return *register_at(t, offset);
}

static void write_channel(channel *c, u32 offset, u32 value, cycles time) {
  int resets = c->agent.tile->kind != KIND_SHIM && bits(control_of(c), CHANNEL_RESET);
  if (resets) channel_reset(c);
  else if (offset % 8) push_task(c, value, time);
}

static void write_register(tile *t, u32 offset, u32 value, agent *writer) {
  const struct kind_facts *facts = t->facts;
  engine *e = writer->engine;
  cycles time = writer->time;
  int n = descriptor_at(t, offset);
  channel *c;
  settle(e, bit_of(t));
  if (n >= 0) descriptor_will_change(t, n);
  if (offset < facts->memory_size) open_memory(t);
  *register_at(t, offset) = value;
  t->touched = 1;
  if (n >= 0) return;
  if (offset < facts->memory_size) {
    t->written[offset / 4] = WRITTEN_AS_REGISTER;
  } else if ((c = channel_at(t, offset))) {
    write_channel(c, offset, value, time);
  } else if ((n = lock_at(t, offset)) >= 0) {
    lock_set(&t->lock[n], value & MAX_LOCK_VALUE, time);
  } else if (offset - facts->switch_base < SWITCH_BYTES ||
             (t->kind == KIND_SHIM && offset - SHIM_MUX[SLOT_MM2S].offset < 8)) {
    e->generation++, e->rewired = 1;
  } else if (t->kind == KIND_CORE && offset == CORE_CONTROL) {
    core_control_changed(&t->core, value, time);
  } else if (t->kind == KIND_CORE && (offset == BUS_CONTROL || offset == CASCADE_CONTROL)) {
    schedule(&t->core.agent, time);
  } else if (offset == facts->trace_control[0] || offset == facts->trace_control[1]) {
    e->recording |= value ? RECORDING_TRACE : 0;
  } else if (offset == facts->event_generate[0] || offset == facts->event_generate[1]) {
    agent *unit = agent_in(t, SLOT_TRACE + (offset != facts->event_generate[0]));
    append_record(unit, SPAN_GENERATED, time, time, value);
  } else if (is_of_counters(t, offset)) {
    t->has_counters = 1;
    notice(agent_in(t, SLOT_CONTROL), NOTICE_COUNTERS_WRITTEN, offset, value, time);
  }
}

/* For cores and control packets, whose addresses Python has not seen. Nothing keeps the status
 * of events, so reading that is refused too. */
static void check_access(agent *a, u32 offset, int writes) {
  tile *t = a->tile;
  int known = offset < t->facts->memory_size ||
              (t->kind == KIND_CORE && offset - PROGRAM_MEMORY < PROGRAM_BYTES);
  for (int n = 0; n < t->facts->register_ranges && !known; n++)
    known = offset - t->facts->register_range[n][0] < t->facts->register_range[n][1];
  for (int module = 0; module < 2 && !writes; module++)
    known &= offset - t->facts->event_status[module] >= 24;
  if (!known) notice_once(a, NOTICE_UNKNOWN_REGISTER, offset, writes, 0);
}

static void feeder_add(feeder *f, u32 word, int last) {
  if (f->sent == f->count) f->sent = f->count = 0;
  if (f->count == f->room) {
    u32 room = MAX(64, 2 * f->room);
    u64 *grown = realloc(f->queue, room * sizeof *grown);
    if (!grown) return;
    f->queue = grown, f->room = room;
  }
  f->queue[f->count++] = word | (u64)last << 32;
}

static int feeder_flush(feeder *f) {
  for (; f->sent < f->count; f->sent++)
    if (!stream_put(&f->agent, (u32)f->queue[f->sent], (int)(f->queue[f->sent] >> 32))) return 0;
  return 1;
}

static void trace_step(agent *a) { feeder_flush((feeder *)a); }

enum { EXPECTS_ROUTE, EXPECTS_HEADER, EXPECTS_DATA, OWES_ANSWER };

static void obey_header(feeder *f, u32 header) {
  agent *a = &f->agent;
  u32 operation = bits(header, CONTROL_OPERATION);
  f->address = bits(header, CONTROL_ADDRESS) & ~3u, f->beats = bits(header, CONTROL_BEATS) + 1;
  f->expects = operation == CONTROL_WRITE ? EXPECTS_DATA : EXPECTS_ROUTE;
  if (operation == CONTROL_WRITE) return;
  if (operation != CONTROL_READ) return notice_once(a, NOTICE_CONTROL_OPERATION, operation, 0, 0);
  feeder_add(f, packet_header(a->tile, bits(header, CONTROL_STREAM), 0), 0);
  check_access(a, f->address, 0);
  f->expects = OWES_ANSWER;
}

/* False if it must wait, to read or to send. */
static int answer(feeder *f) {
  agent *a = &f->agent;
  if (f->expects == OWES_ANSWER) {
    if (awaits_counters(a, a->tile, f->address, f->beats)) return 0;
    for (u32 n = 0; n < f->beats; n++)
      feeder_add(f, read_register(a->tile, (f->address + 4 * n) % TILE_SPACE, a->time),
                 n + 1 == f->beats);
    f->expects = EXPECTS_ROUTE;
  }
  return feeder_flush(f);
}

/* Several packets for one tile may come under one end mark, each with both of its headers. */
static void control_step(agent *a) {
  feeder *f = (feeder *)a;
  for (int64_t word; answer(f) && (word = stream_get(a)) >= 0;) {
    a->time++;
    if (f->expects == EXPECTS_DATA) {
      check_access(a, f->address, 1);
      write_register(a->tile, f->address, (u32)word, a);
      f->address = (f->address + 4) % TILE_SPACE;
      if (!--f->beats) f->expects = EXPECTS_ROUTE;
    } else if (f->expects == EXPECTS_HEADER || a->in->headerless) {
      obey_header(f, (u32)word);
    } else {
      f->expects = EXPECTS_HEADER;
    }
    if (word >> 32 && f->expects != OWES_ANSWER) f->expects = EXPECTS_ROUTE;
    if (a->engine->stop) return schedule(a, a->time);
  }
}

/* Everything but data and program memory, as loading a PDI does. */
static void tile_reset(tile *t, cycles time) {
  const struct kind_facts *facts = t->facts;
  for (int n = 0; n < 2 * MAX_CHANNELS; n++)
    channel_reset(&t->channel[n]), t->channel[n].tokens = 0;
  core_reset(&t->core);
  t->core.cascade_count = 0;
  if (t->has_counters) notice(agent_in(t, SLOT_CONTROL), NOTICE_COUNTERS_RESET, 0, 0, 0);
  t->has_counters = 0;
  for (feeder *f = t->feeder; f < t->feeder + 3; f++) {
    source_reset(&f->agent);
    f->sent = f->count = 0, f->expects = EXPECTS_ROUTE, f->agent.wait = WAIT_STREAM_IN;
  }
  for (int slot = 0; slot < SLOT_COUNT; slot++) {
    sink *s = agent_in(t, slot)->in;
    if (s) s->count = s->runs = s->capacity = 0, s->feeder = NULL;
  }
  for (u32 n = 0; n < facts->locks; n++) lock_set(&t->lock[n], 0, time);
  for (u32 n = 0; n < facts->descriptor_count; n++) t->transfer[n].fresh = 0;
  for (int n = 0; n < facts->register_ranges; n++)
    memset(register_at(t, facts->register_range[n][0]), 0, facts->register_range[n][1]);
}
