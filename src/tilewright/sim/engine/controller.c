/* The controller, which runs an instruction stream that Python has lowered to a few kinds of op.
 *
 * It runs ahead of the array, and so meets every hazard that the stream leaves open, whatever its
 * ops cost. Having noted one, it lets the array catch up and writes, so that time decides.
 */

enum { POLL_CYCLES = 100 };

static tile *tile_of_address(engine *e, u32 address) {
  return tile_at(e, address >> COLUMN_SHIFT, bits(address, ROW_SHIFT, COLUMN_SHIFT - ROW_SHIFT));
}

/* Arranges to look again later. False if nothing can change any more. */
static int look_again(controller *host) {
  engine *e = host->agent.engine;
  if (!e->heap_size && !flush_deferred(e)) return 0;
  host->agent.time = MAX(host->agent.time + POLL_CYCLES, e->heap[0].time + 1);
  schedule(&host->agent, 0);
  return 1;
}

/* Notes what a write could destroy. True if it would destroy something now. */
static int is_hazard(controller *host, tile *t, u32 offset) {
  int descriptor = t->kind == KIND_SHIM ? descriptor_at(t, offset) : -1;
  if (descriptor >= 0) {
    struct claim *claim = &t->claim[descriptor];
    if ((claim->tasks || claim->epoch == host->epoch) && claim->op != NO_OP)
      notice_once(agent_in(t, claim->agent % SLOT_COUNT), NOTICE_DESCRIPTOR_IN_USE, descriptor,
                  claim->op, 0);
    return claim->tasks != 0;
  }
  channel *c = offset % 8 ? channel_at(t, offset) : NULL;
  if (!c || (c->state != IDLE && c->task.run != host->run)) return 0;
  u32 ahead = c->queued + (c->state != IDLE) + unconfirmed_tasks(c);
  if (ahead > QUEUE_DEPTH) notice_once(&c->agent, NOTICE_QUEUE_FULL, ahead, 0, 0);
  return c->queued == QUEUE_DEPTH;
}

static int must_wait_before(controller *host, u32 address, u32 words) {
  agent *a = &host->agent;
  engine *e = a->engine;
  if (e->configuring) return 0;
  tile *t = tile_of_address(e, address);
  u32 offset = address % TILE_SPACE;
  int is_seen_at_once = lock_at(t, offset) >= 0 || offset == CORE_CONTROL;
  if ((e->strict || is_seen_at_once) && must_let_others_run(a)) return 1;
  int hazard = 0;
  for (u32 n = 0; n < words; n += DESCRIPTOR_STRIDE / 4)
    hazard |= is_hazard(host, t, offset + 4 * n);
  if (!hazard || (host->array_is_level && !host->unserved)) return host->array_is_level = 0;
  /* Each token has interrupted it by now. And a shim takes its next task as soon as it has asked
   * for the last of its data, which here is as if the write came that much later. */
  spend_until(a, SPAN_BUSY, a->time + host->unserved * (cycles)e->costs.token, host->op);
  host->unserved = 0, host->array_is_level = 1;
  schedule(a, a->time + e->costs.read_start);
  return 1;
}

static void write_words(controller *host, u32 address, const u32 *words, u32 count) {
  tile *t = tile_of_address(host->agent.engine, address);
  for (u32 n = 0; n < count; n++)
    write_register(t, address % TILE_SPACE + 4 * n, words[n], &host->agent);
}

static u32 read_word(controller *host, u32 address) {
  return read_register(tile_of_address(host->agent.engine, address), address % TILE_SPACE,
                       host->agent.time);
}

static int take_token(controller *host, u32 id) {
  agent *a = &host->agent;
  channel *c = &a->engine->tile[id / SLOT_COUNT].channel[id % SLOT_COUNT];
  host->awaited = c->tokens ? NULL : &c->agent;
  if (!c->tokens) return a->wait = WAIT_TOKEN, 0;
  wait_until(a, SPAN_STREAM, c->token_time[c->first_token % 16], id, 0);
  if (must_let_others_run(a)) return 0;
  c->awaited_until = c->token_time[c->first_token % 16] - a->engine->costs.token;
  host->awaited_until = MAX(host->awaited_until, c->awaited_until);
  c->tokens--, c->first_token++, host->epoch++, host->unserved = 0;
  return 1;
}

static int poll(controller *host, u32 address, u32 value, u32 mask) {
  tile *t = tile_of_address(host->agent.engine, address);
  if (awaits_counters(&host->agent, t, address % TILE_SPACE, 1)) return 0;
  if ((read_word(host, address) & mask) == (value & mask)) {
    host->polled_until = MAX(host->agent.time, host->agent.engine->now), host->epoch++;
    return 1;
  }
  host->agent.wait = WAIT_POLL;
  look_again(host);
  return 0;
}

/* Runs the op `code, number, target, operands...`. Returns its length, or 0 if it must wait. */
static u32 execute(controller *host, const u32 *op) {
  u32 target = op[2], words[2];
  switch (op[0]) {
  case OP_WRITE:
    if (must_wait_before(host, target, op[3])) return 0;
    write_words(host, target, op + 4, op[3]);
    return 4 + op[3];
  case OP_MASK_WRITE:
    if (must_wait_before(host, target, 1)) return 0;
    words[0] = (read_word(host, target) & ~op[4]) | (op[3] & op[4]);
    write_words(host, target, words, 1);
    return 5;
  case OP_PATCH: {
    if (must_wait_before(host, target, 1)) return 0;
    u64 address = host->agent.engine->region[op[3]].address + (op[4] | (u64)op[5] << 32);
    if (RARELY(address % 4))
      notice_once(&host->agent, NOTICE_ODD_ADDRESS, op[3], op[4] | (u64)op[5] << 32, address % 4);
    words[0] = (u32)address & ~3u;
    words[1] = (read_word(host, target + 4) & 0xFFFF0000) | (u32)(address >> 32 & 0xFFFF);
    write_words(host, target, words, 2);
    return 6;
  }
  case OP_POLL: return poll(host, target, op[3], op[4]) ? 5 : 0;
  case OP_SYNC: return take_token(host, target) ? 3 : 0;
  default: /* OP_ASK */
    if (must_let_others_run(&host->agent)) return 0;
    notice(&host->agent, NOTICE_ASKED, target, 0, 0);
    return 3;
  }
}

static cycles cost_of(const struct costs *costs, const u32 *op) {
  switch (op[0]) {
  case OP_WRITE: return op[3] > 1 ? costs->block + (cycles)op[3] * costs->block_word : costs->write;
  case OP_MASK_WRITE:
  case OP_POLL: return costs->mask_write;
  case OP_PATCH: return costs->patch;
  case OP_SYNC: return costs->wait;
  default: return costs->write;
  }
}

static void controller_step(agent *a) {
  controller *host = (controller *)a;
  engine *e = a->engine;
  while (host->next < host->end) {
    if (e->stop) return schedule(a, 0);
    host->op = host->next[1], a->wait = WAIT_NOTHING;
    u32 length = execute(host, host->next);
    if (!length) return;
    cycles cost = cost_of(&e->costs, host->next);
    host->next += length, e->progress++;
    if (!e->configuring) spend_until(a, SPAN_BUSY, a->time + paced(a, cost), host->op);
  }
  a->wait = WAIT_DONE;
}
