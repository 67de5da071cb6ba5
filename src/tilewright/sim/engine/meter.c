/* What a core does between two services: its kernels' calls, and the work of its units. */

static void begin_call(tw_core *abi, u32 kernel) {
  core *c = (core *)abi;
  c->call = (struct calls){.kernel = kernel, .site = abi->site, .cycles = abi->cycles};
  memcpy(c->call.work, c->meter.work, sizeof c->call.work);
}

/* It books no time, so a run takes as long whether or not its calls are counted. */
static void end_call(tw_core *abi) {
  core *c = (core *)abi;
  agent *a = &c->agent;
  if (a->engine->recording & RECORDING_TIMELINE)
    append_record(a, SPAN_CALL, c->call.cycles, abi->cycles, c->call.site);
  struct calls *row = c->calls;
  while (row->count && row->kernel != c->call.kernel)
    if (++row == c->calls + COUNTED_KERNELS) return;
  row->kernel = c->call.kernel, row->site = c->call.site;
  row->count++, row->cycles += abi->cycles - c->call.cycles;
  for (int n = 0; n < TW_WORK_KINDS; n++) row->work[n] += c->meter.work[n] - c->call.work[n];
}

static void meter_begin_run(core *c) {
  memset(c->calls, 0, sizeof c->calls);
  memcpy(c->work_before_run, c->meter.work, sizeof c->work_before_run);
}

static void meter_start(core *c, int counts_work) {
  c->counts_work = counts_work;
  if (!c->agent.engine->details) return;
  c->meter.call_begins = begin_call, c->meter.call_ends = end_call;
  memset(c->calls, 0, sizeof c->calls);
}

/* For the events of a stretch that is computed until `end`. Only their number is known, so each
 * unit's issues lie together in its middle, and the stalls follow it. */
static void record_work(core *c, cycles end, cycles stalls) {
  agent *a = &c->agent;
  int is_wanted = a->engine->recording & (RECORDING_TRACE | RECORDING_COUNTERS);
  for (int unit = TW_VECTOR; unit <= TW_STORE; unit++) {
    cycles issues = MIN(c->meter.work[unit] - c->work_booked[unit], end - a->time);
    cycles start = a->time + (end - a->time - issues) / 2;
    if (is_wanted && issues > 0) append_record(a, SPAN_ISSUES, start, start + issues, unit);
    c->work_booked[unit] = c->meter.work[unit];
  }
  if (is_wanted && stalls) append_record(a, SPAN_MEMORY_STALL, end, end + stalls, 0);
}
