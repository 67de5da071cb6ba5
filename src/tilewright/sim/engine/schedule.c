/* Time: the queue of agents that can run, locks, and what is noted down for Python. */

COLD void notice(agent *a, int kind, int64_t first, int64_t second, int64_t third) {
  engine *e = a->engine;
  e->stop = 1;
  if (e->notice_count == MAX_NOTICES) return;
  int64_t row[NOTICE_FIELDS] = {kind, a->id, e->controller.op, first, second, third};
  memcpy(e->notice[e->notice_count++], row, sizeof row);
}

static void notice_once(agent *a, int kind, int64_t first, int64_t second, int64_t third) {
  if (!(a->noticed >> kind & 1)) notice(a, kind, first, second, third);
  a->noticed |= 1u << kind;
}

COLD void append_record(agent *a, int kind, cycles start, cycles end, int64_t detail) {
  engine *e = a->engine;
  if (e->record_count == e->record_room) {
    u64 room = MAX(2 * e->record_room, 1024);
    void *grown = room <= MAX_RECORDS ? realloc(e->records, room * sizeof *e->records) : NULL;
    if (!grown) return;
    e->records = grown, e->record_room = room;
  }
  int64_t row[RECORD_FIELDS] = {a->id, kind, start, end, detail};
  memcpy(e->records[e->record_count++], row, sizeof row);
}

static inline void mark(agent *a, int kind, int64_t detail) {
  if (RARELY(a->engine->recording)) append_record(a, kind, a->time, a->time, detail);
}

/* Moves an agent's clock forward to `end`, and books the time to one kind of span. */
static inline void spend_until(agent *a, int kind, cycles end, int64_t detail) {
  if (end <= a->time) return;
  a->spent[kind] += end - a->time;
  if (RARELY(a->engine->recording)) append_record(a, kind, a->time, end, detail);
  a->time = end;
}

/* The same for a wait, which the agent `cause` ended. */
static inline void wait_until(agent *a, int kind, cycles end, int64_t cause, u32 lock) {
  spend_until(a, kind, end, cause << CAUSE_SHIFT | lock);
}

static u32 random_below(engine *e, u32 bound) {
  e->random = e->random * 6364136223846793005ull + 1442695040888963407ull;
  return (u32)((e->random >> 32) * bound >> 32);
}

/* How long work of a nominal length takes this agent under the current schedule. */
static inline cycles paced(agent *a, cycles nominal) {
  if (!RARELY(a->engine->strict)) return nominal;
  cycles pause = random_below(a->engine, 16) ? 0 : random_below(a->engine, 2000);
  return nominal * a->pace / NORMAL_PACE + pause;
}

static inline void schedule(agent *a, cycles time) {
  engine *e = a->engine;
  if (a->queued) return;
  if (RARELY(!a->listed)) a->listed = 1, e->listed[e->listed_count++] = a;
  a->queued = 1;
  time = MAX(time, a->time);
  u32 at = e->heap_size++;
  for (; at && e->heap[(at - 1) / 2].time > time; at = (at - 1) / 2)
    e->heap[at] = e->heap[(at - 1) / 2];
  e->heap[at] = (struct entry){time, a};
}

static inline agent *take_earliest(engine *e) {
  struct entry first = e->heap[0], last = e->heap[--e->heap_size];
  u32 at = 0;
  for (u32 child; (child = 2 * at + 1) < e->heap_size; at = child) {
    child += child + 1 < e->heap_size && e->heap[child + 1].time < e->heap[child].time;
    if (e->heap[child].time >= last.time) break;
    e->heap[at] = e->heap[child];
  }
  e->heap[at] = last;
  e->now = MAX(e->now, first.time);
  first.agent->queued = 0;
  return first.agent;
}

/* True if others are behind. The agent is then queued, and must ask again when it next runs. */
static int must_let_others_run(agent *a) {
  engine *e = a->engine;
  a->caught_up = !a->caught_up && e->heap_size && e->heap[0].time <= a->time;
  if (a->caught_up) schedule(a, a->time);
  return a->caught_up;
}

static void leave_list(agent **list, agent *a) {
  while (*list && *list != a) list = &(*list)->next_waiter;
  if (*list) *list = a->next_waiter;
}

static inline void join_list(agent **list, agent *a) {
  for (; *list; list = &(*list)->next_waiter)
    if (*list == a) return;
  *list = a, a->next_waiter = NULL;
}

/* Waiters are woken a cycle apart, so that they are served in the order in which they came. */
static inline void wake_list(agent **list, cycles time) {
  for (agent *a = *list; a; a = a->next_waiter) schedule(a, time++);
  *list = NULL;
}

/* Who let an acquire of `value` through. Units that nobody gave were written by the controller. */
static inline int last_giver(agent *a, lock *l, int32_t value) {
  int giver = l->releaser ? l->releaser->id : NO_GIVER;
  if (value < 0) giver = l->giver[(l->head - 1) % LOCK_RING];
  return giver == NO_GIVER ? a->engine->controller.agent.id : giver;
}

INLINE int lock_acquire(agent *a, lock *l, int32_t value) {
  if (RARELY(l->acquirer != a) || l->waiters)
    l->shared |= (l->acquirer && l->acquirer != a) || (l->waiters && l->waiters != a);
  if (RARELY(l->shared) && must_let_others_run(a)) return 0;
  if (value < 0 ? l->value < -value : l->value != value) {
    a->wait = WAIT_LOCK, a->lock = l, a->wanted = value;
    join_list(&l->waiters, a);
    return 0;
  }
  cycles available = l->changed;
  if (value < 0) {
    l->head -= value, l->value += value, l->taken -= value;
    available = l->available[(l->head - 1) % LOCK_RING];
  }
  l->acquirer = a;
  a->wait = WAIT_NOTHING;
  if (available > a->time) wait_until(a, SPAN_LOCK, available, last_giver(a, l, value), l->number);
  mark(a, value < 0 ? SPAN_ACQUIRED : SPAN_ACQUIRED_EQUAL, l->number);
  return 1;
}

static inline int lock_would_overflow(lock *l, int32_t value) {
  return (u32)(l->value + value) > MAX_LOCK_VALUE;
}

INLINE void lock_release(agent *a, lock *l, int32_t value) {
  if (RARELY(lock_would_overflow(l, value))) {
    notice_once(a, NOTICE_LOCK_OVERFLOW, l->number, l->value + value, a->tile->core.abi.site);
    value = value > 0 ? MAX_LOCK_VALUE - l->value : -l->value;
  }
  for (int32_t n = 0; n < value; n++) {
    u32 unit = (l->head + l->value + n) % LOCK_RING;
    l->available[unit] = a->time, l->giver[unit] = (uint16_t)a->id;
  }
  l->value += value, l->given += value;
  l->changed = a->time, l->releaser = a;
  mark(a, SPAN_RELEASED, (int64_t)((u64)(l->given - value) << CAUSE_SHIFT) | l->number);
  if (RARELY(l->watched)) notice(a, NOTICE_RELEASED, l->number, l->given - value, l->given);
  if (l->waiters) wake_list(&l->waiters, a->time);
}

static void lock_set(lock *l, int32_t value, cycles time) {
  for (int32_t n = 0; n < value; n++) l->available[n] = time, l->giver[n] = NO_GIVER;
  l->head = 0, l->value = value, l->changed = time, l->taken = l->given = 0;
  wake_list(&l->waiters, time);
}

/* Takes an agent out of whatever it waits in, as a reset does. */
static void stop_waiting(agent *a) {
  if (a->lock) leave_list(&a->lock->waiters, a);
  a->lock = NULL, a->caught_up = a->has_asked = 0;
}
