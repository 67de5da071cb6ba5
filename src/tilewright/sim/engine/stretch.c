/* Long stretches of core code. The scheduler does not wait for one: the core is away until the time
 * at which that stretch has ended at the earliest before, and only then is its next service served.
 * That is so with one thread too, so that the order of events does not depend on threads. */

enum { LONG_STRETCH = 1000, PROBES = 4 };
/* What a stretch can follow, besides a lock or an event, which go by their numbers. */
enum { AFTER_CROSSING = MAX_LOCKS, AFTER_ANOTHER, AFTER_COUNT };

static inline void suspend(core *c) { fiber_switch(&c->fiber, &c->agent.engine->scheduler); }

static inline void catch_up(core *c) {
  while (must_let_others_run(&c->agent)) suspend(c);
}

/* Each service begins with this. It leaves whichever thread ran the stretch. */
static inline void come_back(core *c) {
  if (RARELY(c->returns_to)) fiber_switch(&c->fiber, c->returns_to);
}

static void go_away(core *c, cycles until) {
  agent *a = &c->agent;
  engine *e = a->engine;
  share_out(e);
  /* Transfers that are due go first: one that read this core's memory later would have to wait. */
  lend_memories(e, c);
  catch_up(c);
  schedule(a, until);
  c->is_away = 1, e->crew.cores_away++;
  if ((c->awaits_posting = lend_memories(e, c))) suspend(c); /* Only then may it be resumed. */
  else c->returns_to = &e->scheduler;
}

static void end_absence(core *c) {
  engine *e = c->agent.engine;
  settle(e, c->reach);
  e->crew.cores_away -= c->is_away, c->is_away = 0, c->returns_to = NULL;
}

/* Lets the core compute on, here or elsewhere. */
static void continue_stretch(core *c) {
  cycles expected = c->stretch ? c->stretch_began + c->stretch->shortest : 0;
  cycles until = MIN(expected, c->abi.deadline);
  if (until - c->abi.cycles >= LONG_STRETCH && !c->agent.engine->strict) go_away(c, until);
  else settle(c->agent.engine, c->reach);
}

/* A stretch is known by the service that it follows: its site, and its lock or event. */
static void begin_stretch(core *c, u32 detail) {
  /* What arrives between two calls is copied by the thread that will use it. */
  if (c->abi.is_between_calls) return (void)lend_memories(c->agent.engine, c);
  u32 key = c->abi.site * AFTER_COUNT + detail;
  u32 slot = key * 0x9E3779B1u >> 16;
  for (int tries = 0; tries < PROBES; tries++) {
    c->stretch = &c->known_stretches[slot++ % KNOWN_STRETCHES];
    if (c->stretch->key == key || !c->stretch->shortest) break;
  }
  if (c->stretch->key != key) *c->stretch = (struct stretch){key, 0};
  c->stretch_began = c->abi.cycles;
  continue_stretch(c);
}

static void end_stretch(core *c) {
  struct stretch *s = c->stretch;
  c->abi.follows_calls = 1, c->stretch = NULL;
  if (!s) return;
  u32 length = (u32)MIN(MAX(c->abi.cycles - c->stretch_began, 1), UINT32_MAX);
  if (!s->shortest || length < s->shortest) s->shortest = length;
}

/* Each run learns afresh, so that all take equally long. */
static void forget_stretches(core *c) {
  if (c->abi.follows_calls) memset(c->known_stretches, 0, sizeof c->known_stretches);
  c->abi.follows_calls = 0, c->stretch = NULL;
}
