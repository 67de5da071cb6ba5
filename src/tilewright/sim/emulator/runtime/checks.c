/* Findings: memory accesses that miss their pointer's last region, the stack, and lost
 * stores. Python words them. */

/* The core's clock runs on while it waits in a service. */
#define IN_ENGINE(place, statement)                                                                \
  do {                                                                                             \
    tw_core *core = m->core;                                                                       \
    if (m->status.stop > STOP_DONE) break;                                                         \
    core->cycles = m->origin + m->status.now, core->site = SITE_IS_ADDRESS | (place);              \
    statement;                                                                                     \
    m->origin = core->cycles - m->status.now;                                                      \
    if (m->until && core->deadline - m->origin > (int64_t)m->until)                                \
      m->until = core->deadline - m->origin;                                                       \
  } while (0)

static void halt(machine *m, u32 reason) {
  if (m->status.stop < reason) m->status.stop = reason;
  m->until = 0;
}

static void report(machine *m, u32 address, tw_fault fault) {
  u8 *warned = &m->warned[address / 2 % sizeof m->warned], bit = 1 << fault.kind % 8;
  if (m->warned_run != m->core->run)
    fill(m->warned, 0, sizeof m->warned), m->warned_run = m->core->run;
  if (!fault.fatal && *warned & bit) return;
  *warned |= bit, fault.site = SITE_IS_ADDRESS | address;
  IN_ENGINE(address, core->services->fault(core, &fault));
  if (fault.fatal) halt(m, STOP_FAULT);
}

static void refuse(machine *m, const step *s, u32 kind, int64_t value) {
  report(m, s->address, (tw_fault){.kind = kind, .fatal = 1, .values = {value}});
}

STEP(refuse) { refuse(m, s, s->detail, 0); }

static region *region_at(machine *m, u32 address) {
  region *first = m->status.regions;
  for (u32 count = m->status.region_count; count;) {
    region *middle = first + count / 2;
    if (address - middle->address < middle->size) return middle;
    if (address < middle->address) count /= 2;
    else first = middle + 1, count -= count / 2 + 1;
  }
  return NULL;
}

static void report_access(machine *m, const step *s, u32 kind, int fatal, const region *r,
                          u32 address) {
  int64_t size = s->detail & 0xFF, writes = s->detail >> 8 & 1, start = r ? r->address : 0;
  report(m, s->address,
         (tw_fault){.kind = kind,
                    .fatal = fatal,
                    .other_site = r ? r->release_site : TW_NO_SITE,
                    .values = {start, r ? r->size : 0, address - start,
                               size | size << 32 | writes << 48}});
}

static u8 *examine(machine *m, const step *s, u32 address) {
  u32 size = s->detail & 0xFF, writes = s->detail >> 8 & 1;
  reach *last = &m->reach[s->detail >> 16][writes];
  region *r = region_at(m, address);
  if (!r) {
    report_access(m, s, FAULT_NO_MEMORY, writes, NULL, address);
    return fill(m->nowhere, 0, sizeof m->nowhere);
  }
  int floors = address % size;
  if (floors && m->status.checks && !(size > 4 && m->status.program->realigns))
    report_access(m, s, TW_FAULT_MISALIGNED, 1, r, address);
  address -= floors;
  const region *owner = last->anchored && last->region->is_buffer ? last->region : r;
  /* A buffer need not end with a whole vector, so a read may take its last bytes and more. */
  u32 needed = writes && !m->status.program->realigns ? size : 1;
  int overruns = owner->is_buffer && (u64)(address - owner->address) + needed > owner->size;
  if (overruns && (writes || !(floors || m->status.program->realigns))) {
    u32 kind = writes ? TW_FAULT_WRITE_OUT_OF_BOUNDS : TW_FAULT_READ_OUT_OF_BOUNDS;
    report_access(m, s, kind, writes, owner, address);
  }
  u32 window = (address - TW_WINDOW_BASE) / TW_WINDOW_BYTES, start = r->address & ~3u;
  if (m->core->closed >> window & 1)
    IN_ENGINE(s->address, core->services->open_window(core, window));
  u8 *bytes = m->core->window[window], *written = m->core->written[window];
  u32 offset = address % TW_WINDOW_BYTES;
  if (overruns) return bytes + offset;
  if (!r->held) report_access(m, s, TW_FAULT_NOT_HELD, 0, r, address);
  if (r->is_buffer && !writes && !written[offset / 4] && !m->status.program->realigns)
    report_access(m, s, TW_FAULT_UNINITIALIZED, 0, r, address);
  fill(written + offset / 4, 1, writes ? (size + 3) / 4 : 1);
  *last = (reach){.low = start,
                  .extent = r->held && start == r->address ? r->size : 0,
                  .bytes = bytes + start % TW_WINDOW_BYTES,
                  .written = written + start % TW_WINDOW_BYTES / 4,
                  .region = r,
                  .anchored = 1};
  return bytes + offset;
}

/* The stack starts where the program first puts it, and has the room up to whatever is next. */
static void open_stack(machine *m, u32 base) {
  status *own = &m->status;
  own->stack_base = own->stack_top = base;
  own->stack_limit = (base | (TW_WINDOW_BYTES - 1)) + 1;
  for (region *r = own->regions + own->region_count; r-- > own->regions;)
    if (r->is_taken && r->address >= base && r->address < own->stack_limit)
      own->stack_limit = r->address;
}

STEP(set_stack) {
  status *own = &m->status;
  u32 top = REGISTER(stack) = WORD(0) & ADDRESS_MASK;
  if (!own->stack_base) open_stack(m, top);
  if (top <= own->stack_top) return;
  own->stack_top = top;
  if (top > own->stack_limit) refuse(m, s, FAULT_STACK, top);
}

/* Objects are handed over in turn, so the held ones are the `held` that follow the oldest. */
static void update_held(machine *m, u32 number, u32 address) {
  const pool *p = &m->status.pools[number];
  for (region *r = m->status.regions; r < m->status.regions + m->status.region_count; r++) {
    if (r->pool != number) continue;
    int32_t turn = p->depth ? (r->position + p->depth - p->oldest) % p->depth : 0;
    u32 held = p->untracked || turn < p->held;
    if (r->held && !held) {
      r->release_site = SITE_IS_ADDRESS | address;
      for (reach *each = m->reach[0]; each < m->reach[0] + 2 * POINTERS; each++)
        if (each->region == r) each->extent = 0;
    }
    r->held = held;
  }
}

/* `change` is what the core adds to the lock. A core that takes and gives the same lock of a pool,
 * or waits for exact values, keeps its own rules. */
static void note_lock(machine *m, const step *s, u32 lock, int32_t change, int acquires) {
  for (u32 number = 0; number < m->status.pool_count; number++) {
    pool *p = &m->status.pools[number];
    if (p->locks[0] != lock && p->locks[1] != lock) continue;
    if (acquires) {
      p->untracked |= change >= 0 || (p->acquired && p->acquired != lock + 1);
      p->acquired = lock + 1;
    } else {
      p->untracked |= change < 0 || change > p->held || p->acquired == lock + 1;
      p->oldest = p->depth ? (p->oldest + change) % p->depth : 0;
    }
    p->held -= change;
    update_held(m, number, s->address);
  }
}

/* A part-word store reads its word, and writes it back `detail` - 1 cycles later. The next such store
 * undoes it if it reads that word meanwhile, and wherever it goes if it follows very closely. */
STEP(watch_part_store) {
  struct part_store before = m->part_store;
  u64 now = issue_of(m, s), gap = now - before.issued;
  m->part_store = (struct part_store){now, (uintptr_t)HOST(0) / 4, s->address};
  if (!before.word || gap >= s->detail) return;
  if (gap > LONGEST_LOSING_GAP && before.word != m->part_store.word) return;
  report(m, before.address,
         (tw_fault){.kind = FAULT_LOST_STORE,
                    .fatal = m->status.errata && !LOSS_IS_KNOWN,
                    .values = {gap, s->detail, before.address == REGISTER(loop_end)}});
  m->lost_stores |= m->status.errata << before.issued % STAGES;
}
