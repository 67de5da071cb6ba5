/* The state of one emulated core, and the form in which it holds a program.
 *
 * Python lowers each bundle to steps: small actions at fixed times after the bundle's issue. A
 * cycle has two halves. In the first, steps read registers and compute; in the second they write.
 * Between steps, values wait in the bundle's frame of latches. The interpreter and the translated
 * code run the same steps on the same state, so either can take over at any cycle.
 */
#include <stddef.h>
#include <stdint.h>

#include <tilewright/core_abi.h>

#include "layout.h" /* Generated from layout.py: the shared structures and numbers. */

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define copy __builtin_memcpy
#define fill __builtin_memset

/* What the last access through a pointer register found, so that the next needs one comparison. */
typedef struct reach {
  u32 low, extent;
  u8 *bytes, *written;
  const region *region;
  u32 anchored; /* The pointer has only been stepped since it was used in `region`. */
} reach;

typedef struct flight {
  const step *next;
  u8 *frame;
  u64 issued;
} flight;

/* What the multiplier is to do. An accumulator that it lacks is null. */
typedef struct operation {
  u8 *out;
  const u8 *first, *second, *x, *y;
  u32 config, detail;
} operation;

typedef struct machine machine;
typedef void action(machine *m, const step *s, u8 *frame);

struct machine {
  _Alignas(64) status status;
  _Alignas(64) u8 registers[REGISTER_BYTES];
  u32 next, flights;
  u64 until;
  tw_core *core;
  int64_t origin; /* The core's clock, less the bundles issued. */
  action *const *actions;
  u8 *(*examine)(machine *, const step *, u32 address);
  void (*multiply)(machine *, const step *, const operation *);
  struct forward {
    u64 cycle;
    u32 offset, size;
    const u8 *bytes;
  } forward[BYPASSES];
  struct part_store { /* The latest. */
    u64 issued, word;
    u32 address;
  } part_store;
  u32 lost_stores; /* A bit for each frame whose part-word store will not land. */
  reach reach[POINTERS][2];
  flight flight[STAGES];
  u8 warned[PROGRAM_BYTES / 2]; /* A bit for each kind of warning given at an address. */
  u32 warned_run;
  _Alignas(64) u8 nowhere[64];
  _Alignas(64) u8 frames[STAGES][FRAME_BYTES];
};

INLINE u8 *frame_of(machine *m, u64 issued) { return m->frames[issued % STAGES]; }

INLINE u64 issue_of(const machine *m, const step *s) { return m->status.now - s->time / 2; }

INLINE void *operand(machine *m, const step *s, u8 *frame, int n) {
  u32 place = s->operand[n];
  u8 *found = place & IN_FRAME ? frame + (place - IN_FRAME) : m->registers + place;
  return place == IS_CONSTANT ? (u8 *)&s->constant : found;
}

/* A step's results are its first operands. */
#define AT(n) ((u8 *)operand(m, s, frame, n))
#define WORD(n) (*(u32 *)AT(n))
#define SIGNED(n) ((int32_t)WORD(n))
#define HOST(n) (*(u8 **)AT(n))
#define REGISTER(name) (*(u32 *)(m->registers + OFFSET_##name))

/* Translated code holds the body of a QUICK step, and calls a STEP. */
#define QUICK(name) INLINE void step_##name(machine *m, const step *s, u8 *frame)
#define STEP(name) static void step_##name(machine *m, const step *s, u8 *frame)

/* The loop's hardware decides at the issue of a bundle where the next comes from. */
INLINE void close_loop(machine *m, u32 address) {
  if (address == REGISTER(loop_end) && REGISTER(loop_count) && --REGISTER(loop_count))
    m->next = REGISTER(loop_start);
}
