/* The entry point of a core program, and its calls into the engine. */
#include "runtime.h"

#include <stdarg.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

/* Below the limit there is room for one more frame, and for the engine to report the fault. */
#define STACK_RESERVE (384u << 10)
#define MOST_PRINT_ARGUMENTS 64

state tw_state;
int64_t tw_budget;
tw_meter *tw_work; /* Code that counts its work adds to the start of this. */
uint32_t tw_rounding, tw_saturation, tw_site;
const tw_place *tw_here;
bounds *tw_objects;
const uint8_t *tw_stack_limit;
/* A read just past the last static must find mapped memory. */
__attribute__((used)) uint8_t tw_slack[TW_WINDOW_SLACK];

#ifdef TW_DEBUG
/* For the debugger: the column and row of the core. */
int tw_running[2];
#endif

void tw_program(void);

static inline void suspend(tw_core *core) {
  core->cycles = core->deadline - tw_budget;
  core->site = tw_site;
  core->place = tw_here;
}

#define IN_ENGINE(statement)                                                                       \
  do {                                                                                             \
    tw_core *core = tw_state.core;                                                                 \
    suspend(core);                                                                                 \
    statement;                                                                                     \
    tw_budget = core->deadline - core->cycles;                                                     \
  } while (0)

EXPORT void tw_enter(tw_core *core) {
  const struct image *image = (const struct image *)core->image;
  buffer buffers[image->ranges + TW_WINDOWS];
  pool pools[image->pools + 1];
  const uint8_t *top = __builtin_frame_address(0);
#ifdef TW_DEBUG
  tw_running[0] = core->column, tw_running[1] = core->row;
#endif
  tw_state = (state){.core = core, .image = image, .buffers = buffers};
  tw_rounding = tw_saturation = 0, tw_objects = NULL, tw_here = NULL, tw_site = TW_NO_SITE;
  tw_stack_limit = top - core->stack_bytes + STACK_RESERVE;
  tw_budget = core->deadline - core->cycles, tw_work = core->meter;
  tw_open_buffers(&tw_state, pools);
  tw_program();
  suspend(core);
}

void tw_use_window(uint32_t window) {
  if (tw_state.core->closed >> window & 1)
    IN_ENGINE(core->services->open_window(core, window));
}

static inline void cross(uint32_t is_between_calls) {
  if (!tw_state.leaves_data_to_kernels)
    return;
  tw_state.core->is_between_calls = is_between_calls;
  if (tw_state.core->follows_calls)
    IN_ENGINE(core->services->cross(core));
}

void tw_leave_data_to_kernels(void) { tw_state.leaves_data_to_kernels = 1; }

void tw_call_begins(uint32_t kernel) {
  tw_meter *meter = tw_state.core->meter;
  if (meter && meter->call_begins)
    IN_ENGINE(meter->call_begins(core, kernel));
  cross(0);
}

void tw_call_ends(void) {
  tw_meter *meter = tw_state.core->meter;
  cross(1);
  if (meter && meter->call_ends)
    IN_ENGINE(meter->call_ends(core));
}

static int is_repeated(const tw_fault *fault, const tw_place *place) {
  state *own = &tw_state;
  if (own->warned_run != own->core->run)
    own->warned_run = own->core->run, own->warnings = 0;
  for (uint32_t i = 0; i < own->warnings; i++)
    if (own->warned[i].kind == fault->kind && own->warned[i].place == place)
      return 1;
  if (own->warnings == MOST_WARNINGS)
    return 1;
  own->warned[own->warnings].kind = fault->kind;
  own->warned[own->warnings++].place = place;
  return 0;
}

/* A place with no file is a site of the core's body. */
void tw_report(tw_fault fault) {
  const tw_place *place = fault.place ? fault.place : tw_here;
  if (!fault.fatal && fault.kind != TW_FAULT_PRINT && is_repeated(&fault, place))
    return;
  fault.site = place && !place->file ? place->line : tw_site;
  fault.place = place && place->file ? place : NULL;
  IN_ENGINE(core->services->fault(core, &fault));
}

static void stop(uint32_t kind, const char *text, int64_t value) {
  tw_report((tw_fault){.kind = kind, .fatal = 1, .text = text, .values = {value}});
}

void tw_abort(const char *reason) { stop(TW_FAULT_ABORT, reason, 0); }
void tw_unreachable(void) { tw_abort("reached code whose behaviour is undefined"); }
void tw_unmodelled(const char *what) { stop(TW_FAULT_UNMODELLED, what, 0); }
void tw_division_by_zero(void) { stop(TW_FAULT_DIVISION_BY_ZERO, NULL, 0); }
void tw_runaway_stack(void) { stop(TW_FAULT_RUNAWAY_STACK, NULL, tw_state.image->stack_size); }

/* Each function whose address is taken is on the chain, as an object with no size and no name. */
void tw_check_callee(const void *function) {
  for (const bounds *object = tw_objects; function && object; object = object->next)
    if (object->low == function && !object->name)
      return;
  tw_abort("calls through a pointer that is no function's");
}

void tw_broken_promise(int32_t count, int32_t least, int32_t most) {
  tw_report((tw_fault){.kind = TW_FAULT_BROKEN_PROMISE, .values = {count, least, most}});
}

void tw_not_finite(int is_nan) { tw_report((tw_fault){.kind = FAULT_NOT_FINITE, .values = {is_nan}}); }

void tw_out_of_range(int64_t value, int bits, int saturates) {
  tw_report((tw_fault){.kind = FAULT_NARROWING, .values = {value, bits, saturates}});
}

void tw_watch_float(double result, double a, double b, double c) {
  if (!__builtin_isfinite(result) && (a - a) + (b - b) + (c - c) == 0)
    tw_not_finite(result != result);
}

/* LLVM's integers have no sign, so a value may fit as either kind. */
void tw_watch_integer(int64_t value, int bits) {
  if (value < -(1 << (bits - 1)) || value >= 1 << bits)
    tw_out_of_range(value, bits, 0);
}

/* Accounts for the arrays of a frame, as it opens (positive) or closes (negative). */
void tw_frame(int64_t bytes) {
  int64_t used = tw_state.stack_used += bytes, size = tw_state.image->stack_size;
  if (bytes > 0 && used > size)
    tw_report((tw_fault){.kind = TW_FAULT_STACK_OVERFLOW, .values = {used, size}});
}

RARE void tw_yield(void) { IN_ENGINE(core->services->yield(core)); }

uint32_t tw_constant(uint32_t index) {
  return index < tw_state.image->constants ? tw_state.image->words[index] : 0;
}

static pool *pool_of(uint32_t lock) {
  if (lock >= LOCKS)
    tw_abort("used a lock id above 63");
  return tw_state.pool_of_lock[lock];
}

void tw_acquire_equal(uint32_t lock, int32_t value) {
  pool *objects = pool_of(lock);
  IN_ENGINE(core->services->acquire(core, lock, value));
  if (value >= 0) /* A barrier: what the core read before it belongs to the last round. */
    tw_state.parameter_count = 0;
  if (objects)
    tw_note_acquire(objects, lock, -value);
}

void tw_acquire(uint32_t lock, int32_t count) {
  if (count)
    tw_acquire_equal(lock, -count);
}

/* It reads the parameters again, so it uses data as a kernel does. */
static void note_result(void) {
  uint32_t is_between_calls = tw_state.core->is_between_calls;
  cross(0);
  tw_note_result();
  cross(is_between_calls);
}

void tw_release(uint32_t lock, int32_t value) {
  pool *objects = pool_of(lock);
  if (tw_state.parameter_count)
    note_result();
  if (objects)
    tw_note_release(objects, lock, value);
  IN_ENGINE(core->services->release(core, lock, value));
}

uint64_t tw_stream_get(void) {
  uint64_t word;
  IN_ENGINE(word = core->services->stream_get(core));
  return word;
}

void tw_stream_put(uint32_t word, uint32_t last) {
  if (tw_state.parameter_count)
    note_result();
  IN_ENGINE(core->services->stream_put(core, word, last));
}

void tw_cascade_get(void *bytes) { IN_ENGINE(core->services->cascade_get(core, bytes)); }

void tw_cascade_put(const void *bytes) {
  if (tw_state.parameter_count)
    note_result();
  IN_ENGINE(core->services->cascade_put(core, bytes));
}

void tw_event(uint32_t number) { IN_ENGINE(core->services->event(core, number)); }

uint32_t tw_read_register(uint32_t offset) {
  uint32_t value;
  IN_ENGINE(value = core->services->read_register(core, offset));
  return value;
}

void tw_write_register(uint32_t offset, uint32_t value) {
  IN_ENGINE(core->services->write_register(core, offset, value));
}

uint32_t tw_core_id(void) { return tw_state.core->column << 16 | tw_state.core->row; }

uint64_t tw_cycles(void) {
  uint64_t time;
  IN_ENGINE(time = core->meter ? core->meter->timer(core) : (uint64_t)core->cycles);
  return time;
}

static const char *checked_string(const char *text) {
  bounds *within = tw_bounds((const uint8_t *)text);
  for (const char *at = text;; at++) {
    tw_check(within, (const uint8_t *)at, 1, 0);
    if (!*at)
      return text;
  }
}

static int is_one_of(char c, const char *set) {
  while (*set && *set != c)
    set++;
  return *set;
}

/* Only collects the arguments, as 64-bit words: Python formats them. */
int tw_printf(const char *format, ...) {
  int64_t words[MOST_PRINT_ARGUMENTS];
  int count = 0;
  va_list arguments;
  va_start(arguments, format);
  for (const char *at = checked_string(format); *at && count + 3 < MOST_PRINT_ARGUMENTS; at++) {
    if (*at != '%')
      continue;
    int longs = 0, stars = 0;
    while (is_one_of(*++at, "0123456789.-+ #*hlzjtL")) {
      longs += *at == 'l' ? 1 : is_one_of(*at, "zjt") ? 2 : 0;
      if (*at == '*' && stars++ < 2)
        words[count++] = va_arg(arguments, int);
    }
    if (!*at)
      break;
    if (is_one_of(*at, "aAeEfFgG"))
      words[count++] = __builtin_bit_cast(int64_t, va_arg(arguments, double));
    else if (*at == 's')
      words[count++] = (intptr_t)checked_string(va_arg(arguments, const char *));
    else if (*at != '%')
      words[count++] =
          longs > 1 || *at == 'p' ? va_arg(arguments, int64_t) : va_arg(arguments, int);
  }
  va_end(arguments);
  tw_report((tw_fault){.kind = TW_FAULT_PRINT, .text = format, .values = {(intptr_t)words, count}});
  return 0;
}

void tw_set_rounding(uint32_t mode) { tw_rounding = mode & 15; }
void tw_set_saturation(uint32_t mode) { tw_saturation = mode & 3; }

/* Real narrowings were rewritten to follow the rounding register. The host's code generator still
 * calls this for a bfloat16 that it has widened only to move it, so nothing is lost here. */
__bf16 __truncsfbf2(float value) {
  return __builtin_bit_cast(__bf16, (uint16_t)(__builtin_bit_cast(uint32_t, value) >> 16));
}

/* The optimiser makes these of pow() with an integer exponent. */
double __powidf2(double base, int exponent) {
  double result = 1;
  for (int rest = exponent; rest; rest /= 2, base *= base)
    result *= rest % 2 ? base : 1;
  return exponent < 0 ? 1 / result : result;
}
float __powisf2(float base, int exponent) { return (float)__powidf2(base, exponent); }
