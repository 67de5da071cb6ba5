/* Threads. One runs the scheduler. Its assistants only take over work on the cores' own memories: a
 * long stretch of core code between two services, and the copies that DMAs make meanwhile.
 *
 * Such a job counts as done when it is posted. Until it really is, its core has borrowed the
 * memories that it can reach, and whoever else wants one must `settle` it first. So nothing can
 * tell which thread did a job or when, and a run is the same with any number of threads.
 */

enum { SPINS_BEFORE_YIELDING = 2000, SPINS_BEFORE_NAPPING = 10000 };
enum { LAUNCHES_PER_REVIEW = 128, SHARES = 32 };

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

static inline u64 bit_of(const tile *t) { return 1ull << t->index; }

static void idle(u32 spins) {
  if (spins < SPINS_BEFORE_YIELDING) relax();
  else if (spins < SPINS_BEFORE_NAPPING) yield_thread();
  else nap();
}

/* The life of an assistant, which Python starts at STATUS_SHORT_HANDED. */
EXPORT void tw_assist(engine *e, int number) {
  assistant *self = &e->assistant[number];
  fiber own;
  fibers_enter(&own);
  for (u64 ticket = self->done + 1;; STORE(self->done, ticket++)) {
    const job *j = &self->job[ticket % QUEUED_JOBS];
    for (u32 spins = 0; LOAD(j->ticket) != ticket; idle(spins++))
      if (LOAD(self->is_dismissed)) return fibers_leave();
    if (!j->from) {
      core *c = j->target;
      c->returns_to = &own;
      fiber_switch(&own, &c->fiber);
    } else {
      memmove(j->target, j->from, j->bytes);
    }
  }
}

/* All below belongs to the scheduler's thread. */

static void await_job(engine *e, assistant *a, u64 ticket) {
  if (ticket <= a->known_done || ticket <= (a->known_done = LOAD(a->done))) return;
  int64_t since = nanoseconds();
  for (u32 spins = 0; ticket > (a->known_done = LOAD(a->done));) idle(spins++);
  e->crew.waited += nanoseconds() - since;
}

static void take_back(engine *e, u64 memories) {
  while (memories &= e->lent) {
    core *c = e->tile[__builtin_ctzll(memories)].borrower;
    await_job(e, c->keeper, c->last_job);
    e->lent &= ~c->reach;
  }
}

/* Comes before each use of memories, one bit for each tile, that a core may have borrowed. */
static inline void settle(engine *e, u64 memories) {
  if (RARELY(e->lent & memories)) take_back(e, memories);
}

/* The assistant that is to run a core, if any. A core stays with one, since moving its memory to
 * another processor's cache takes longer than most stretches. */
static inline assistant *keeper_for(engine *e, const core *c) {
  const crew *all = &e->crew;
  /* The golden ratio spreads a share evenly over the rows and columns, which start together. */
  u32 index = c->agent.tile->index, place = (u64)(index * 0x9E3779B9u) * SHARES >> 32;
  /* For a timeline, each kernel's call appends a record. */
  if (!all->size || place >= all->share || e->recording & RECORDING_TIMELINE) return NULL;
  return &e->assistant[index % all->size];
}

/* Lends a core's memories to its keeper, and is true. With no keeper it settles them. */
static int lend_memories(engine *e, core *c) {
  assistant *keeper = keeper_for(e, c);
  tile *t = c->agent.tile;
  if (e->lent & bit_of(t) && t->borrower == c && c->keeper == keeper) return 1;
  settle(e, c->reach);
  if (!keeper) return 0;
  e->lent |= c->reach, c->keeper = keeper, c->last_job = 0;
  for (u64 rest = c->reach; rest; rest &= rest - 1) e->tile[__builtin_ctzll(rest)].borrower = c;
  return 1;
}

static void post(engine *e, core *c, void *target, const void *from, size_t bytes) {
  assistant *a = c->keeper;
  u64 ticket = c->last_job = ++a->posted;
  if (ticket > QUEUED_JOBS) await_job(e, a, ticket - QUEUED_JOBS);
  job *j = &a->job[ticket % QUEUED_JOBS];
  j->target = target, j->from = from, j->bytes = bytes;
  STORE(j->ticket, ticket);
}

/* Room for words on their way. Posted copies read from it later, so it takes turns with others. */
static inline u32 *staging(engine *e) {
  crew *all = &e->crew;
  if (!RARELY(all->parcel_words)) return e->parcel[all->parcel];
  for (assistant *a = e->assistant; a < e->assistant + all->size; a++) {
    a->last_reader[all->parcel] = a->posted;
    await_job(e, a, a->last_reader[(all->parcel + 2) % PARCELS]);
  }
  const u32 *after_next = e->parcel[(all->parcel + 2) % PARCELS];
  for (u32 n = 0; n < all->parcel_words; n += CACHE_LINE / 4) claim_line(after_next + n);
  all->parcel_words = 0, all->parcel = (all->parcel + 1) % PARCELS;
  return e->parcel[all->parcel];
}

/* Leaves a copy into a lent memory to its keeper. False unless the words are in `staging`. */
static int post_copy(engine *e, tile *t, u32 *to, const u32 *from, u32 words) {
  if (from != e->parcel[e->crew.parcel]) return 0;
  e->crew.parcel_words = words;
  post(e, t->borrower, to, from, 4 * (size_t)words);
  return 1;
}

/* Counts a long stretch. The assistants get more cores while the scheduler hardly waits for them,
 * and fewer when it does. */
static void share_out(engine *e) {
  crew *all = &e->crew;
  all->overlaps += all->cores_away > 0;
  if (++all->launches % LAUNCHES_PER_REVIEW || e->threads == 1) return;
  int64_t now = nanoseconds(), passed = now - all->reviewed;
  int has_work = all->overlaps > LAUNCHES_PER_REVIEW / 2;
  if (!all->size && has_work) {
    all->is_short_handed = e->stop = 1, all->share = MAX(all->share, SHARES / 2);
  } else if (all->waited > passed / 4 * 3) { /* Something else has had an assistant's processor. */
    all->share /= 2, all->grows_from = now + 8 * all->waited * !all->share;
  } else if (all->waited > passed / 8 || !has_work) {
    all->share -= all->share > 0;
  } else if (all->waited < passed / 32 && now >= all->grows_from) {
    all->share += all->share < SHARES;
  }
  all->reviewed = now, all->waited = all->overlaps = 0;
}

/* Python calls this before it starts the assistants, and with 0 before it joins them. */
EXPORT void tw_staff(engine *e, u32 size) {
  e->crew.size = size;
  for (u32 n = 0; n < MAX_THREADS; n++) STORE(e->assistant[n].is_dismissed, n >= size);
}
