/* The interpreter, and what Python and the array engine call. */

#define ACTION(name) step_##name,
static action *const ACTIONS[] = {EACH_STEP(ACTION)};

/* Runs the steps that are due in one half of this cycle, those of the oldest bundle first. */
INLINE void run_half(machine *m, u32 half) {
  u32 kept = 0;
  for (u32 n = 0, count = m->flights; n < count; n++) {
    flight f = m->flight[n];
    for (u32 time = 2 * (m->status.now - f.issued) + half; f.next->time == time; f.next++)
      ACTIONS[f.next->kind](m, f.next, f.frame);
    m->flight[kept] = f, kept += f.next->time != NO_MORE_STEPS;
  }
  m->flights = kept;
}

/* For the counts that cores on several threads share. One that is lost only delays translation. */
#define PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define POKE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* Translated code returns 0 unless it has a way in for this address and the bundles in flight. */
typedef int translation(machine *);

EXPORT void tw_emulate(machine *m, u64 cycles) {
  status *own = &m->status;
  program *code = own->program;
  m->until = own->now + cycles;
  while (own->now < m->until && !own->stop) {
    u32 address = own->pc;
    bundle *b = &code->bundles[address / 2];
    if (RARELY(address % 2 || address >= code->size || !b->size)) {
      if (address == RETURN_ADDRESS && own->is_alone) halt(m, STOP_DONE);
      else report(m, own->last, (tw_fault){.kind = FAULT_JUMP, .fatal = 1, .values = {address}});
      break;
    }
    u64 before = own->now;
    if (b->is_entry && ((translation *)code->translation)(m) && own->now != before) continue;
    m->next = address + b->size;
    POKE(code->heat, PEEK(code->heat) + b->steps), POKE(b->issues, PEEK(b->issues) + 1);
    close_loop(m, address);
    m->flight[m->flights++] = (flight){code->steps + b->first, frame_of(m, own->now), own->now};
    run_half(m, 0), run_half(m, 1);
    own->last = address, own->pc = m->next, own->now++;
  }
  if (own->stop != STOP_DONE) return;
  u64 ended = own->now;
  for (; m->flights; own->now++) run_half(m, 0), run_half(m, 1);
  own->now = ended;
}

EXPORT u64 tw_machine_size(void) { return sizeof(machine); }
EXPORT u8 *tw_registers(machine *m) { return m->registers; }

/* Empties the pipeline, and leaves the registers as they are. */
EXPORT void tw_attach(machine *m, tw_core *core) {
  m->core = core, m->origin = core->cycles - m->status.now;
  if (!shuffled_from[0][1]) tabulate_shuffles();
  m->actions = ACTIONS, m->examine = examine, m->multiply = multiply;
  m->flights = m->status.stop = m->status.depth = 0;
  fill(m->reach, 0, sizeof m->reach), fill(m->forward, 0xFF, sizeof m->forward);
  if (REGISTER(stack)) open_stack(m, REGISTER(stack));
}

/* A core of the array: its `tw_entry`. */
EXPORT void tw_run_core(tw_core *core) {
  machine *m = core->context;
  program *code = m->status.program;
  static const tw_fault HOT = {.kind = FAULT_HOT};
  tw_attach(m, core);
  while (!m->status.stop) {
    int64_t left = core->deadline - m->origin - (int64_t)m->status.now;
    if (left > 0) {
      tw_emulate(m, left);
      continue;
    }
    if (PEEK(code->heat) > PEEK(code->hot)) POKE(code->hot, UINT64_MAX), core->request = &HOT;
    IN_ENGINE(m->status.pc, core->services->yield(core));
  }
  core->cycles = m->origin + m->status.now;
}
