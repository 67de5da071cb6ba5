/* Host memory's time, which all shims share.
 *
 * Agents run ahead of each other, so requests do not come in the order of time, and a queue would
 * put an early one behind a late one. Instead time is cut into periods, and each request books
 * what is still free in the periods that it passes through.
 */

/* The pages that a descriptor enters for each word, in 65,536ths. Rows that lie pages apart enter
 * one each, unless the next sweep goes over the same pages again. */
static u64 pages_per_word(const transfer *x) {
  u64 run = MAX(x->run, 1), step = x->levels ? x->step[0] : run;
  u64 pages = (MIN(step, MAX(run, PAGE_WORDS)) << 16) / PAGE_WORDS / run;
  int returns = x->levels > 1 && step >= PAGE_WORDS && x->step[1] < PAGE_WORDS;
  return returns ? MAX(pages / x->count[1], pages * x->step[1] / PAGE_WORDS) : pages;
}

/* The ticks for which one word of a descriptor holds host memory. No burst spans two runs. */
static u32 ticks_per_word(engine *e, const transfer *x) {
  u32 burst = e->traits.burst_words[x->field[FIELD_BURST]], run = MAX(x->run, 1);
  u64 bursts = (run + burst - 1) / burst;
  u64 ticks = (bursts * e->costs.burst_ticks << 16) / run + pages_per_word(x) * e->costs.page_ticks;
  return e->costs.word_ticks + (u32)((ticks + (1 << 15)) >> 16);
}

/* The period that holds `since`, a time from the run's start. One that has left the ring is free. */
static inline period *period_at(engine *e, u64 since) {
  u64 number = e->first_period + since / PERIOD_CYCLES;
  period *p = &e->period[number % PERIODS];
  if (p->number != number) *p = (period){number, PERIOD_CYCLES * TICKS_PER_CYCLE};
  return p;
}

/* When a shim's channel that starts now has moved `count` words, at most one in each cycle. */
static cycles after_host_access(channel *c, u32 count) {
  engine *e = c->agent.engine;
  u64 start = MAX(c->agent.time - e->started, 0), now = start;
  for (u32 left = count; left;) {
    period *p = period_at(e, now);
    u32 rest = PERIOD_CYCLES - now % PERIOD_CYCLES, words = MIN(left, rest), passed = words;
    if ((u64)words * c->word_ticks > p->free) words = p->free / c->word_ticks, passed = rest;
    p->free -= words * c->word_ticks, left -= words, now += passed;
  }
  c->agent.on_memory += now - start - count;
  return c->agent.time + paced(&c->agent, now - start);
}

static inline cycles after_moving(agent *a, u32 count) {
  int is_host = a->tile->kind == KIND_SHIM && a->slot < SLOT_CORE;
  return is_host ? after_host_access((channel *)a, count) : a->time + paced(a, count);
}
