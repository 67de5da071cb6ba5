/* What is linked into every core program: the functions that compiled code calls, and the state of
 * the running core. Stored programs call the `tw_` functions, so none may change its meaning. */
#ifndef TILEWRIGHT_RUNTIME_H
#define TILEWRIGHT_RUNTIME_H

#include <stddef.h>
#include <tilewright/core_abi.h>

/* For the rare way out of a hot loop: the caller keeps all its registers. */
#define RARE __attribute__((preserve_all, cold, noinline))

#define LOCKS 64
#define NO_POOL 0xFFFFFFFFu
#define LOOKUP_BITS 7
#define MOST_WARNINGS 64
#define MOST_PARAMETERS 16

/* Beyond `enum tw_fault_kind`: only host code can find them. */
enum { FAULT_STALE_PARAMETER = 64, FAULT_NOT_FINITE, FAULT_NARROWING };
/* The engine's marks. The sequence's writes, and a configuration's, come as those of registers. */
enum { UNWRITTEN, WRITTEN, WRITTEN_AS_REGISTER };

struct image {
  uint8_t magic[24];
  uint32_t version, architecture;
  uint8_t program[16];
  uint32_t stack_size, constants, ranges, pools;
  uint32_t words[];
};

/* An access within [low, high) needs no further thought. */
typedef struct bounds {
  uint8_t *low, *high;
  struct buffer *buffer; /* Null for a local or a static. */
  struct bounds *next;   /* Chains the locals and statics that are alive. */
  const char *name;
} bounds;

/* Tile memory. `bounds.high` is null while accesses need a closer look. */
typedef struct buffer {
  bounds bounds;
  uint32_t address, size, position;
  uint32_t release_site;
  uint32_t known_words; /* So many words from the start are known to have been written. */
  uint32_t patience;    /* The close looks left for finding a read of unwritten memory. */
  uint8_t held, is_all_known;
  uint8_t *written;
  struct pool *pool;
  struct buffer *sibling;
  struct buffer *next_object;
} buffer;

typedef struct pool {
  buffer *first;
  /* The objects that are taken and given next, while each is one buffer and goes by itself. */
  buffer *to_take, *to_give;
  uint32_t depth, oldest;
  int32_t held;
  int32_t acquired_lock; /* -1 before the first acquire. */
  uint8_t untracked;
} pool;

/* One of the accesses that share a check, at `offset` from the checked pointer. */
typedef struct access {
  const tw_place *place;
  int64_t offset;
  uint32_t size, alignment, writes;
} access;

/* A word that the sequence wrote, as the core read it. */
typedef struct parameter {
  const buffer *buffer;
  const tw_place *place;
  uint32_t word, value, site;
} parameter;

typedef struct state {
  tw_core *core;
  const struct image *image;
  buffer *buffers; /* The image's ranges, then one for each whole window. */
  uint32_t buffer_count, leaves_data_to_kernels;
  pool *pool_of_lock[LOCKS];
  struct {
    const uint8_t *pointer;
    bounds *bounds;
  } recent[1 << LOOKUP_BITS];
  struct {
    const tw_place *place;
    uint32_t kind;
  } warned[MOST_WARNINGS];
  uint32_t warnings, warned_run;
  int64_t stack_used;
  parameter parameters[MOST_PARAMETERS]; /* Read since the last result or barrier. */
  uint32_t parameter_count;
} state;

/* Each core has a copy of the library, and so of these. */
#pragma GCC visibility push(hidden)
extern state tw_state;
extern int64_t tw_budget; /* Cycles until the engine's deadline. */
extern uint32_t tw_rounding, tw_saturation, tw_site;
extern const tw_place *tw_here;
extern bounds *tw_objects;
extern const uint8_t *tw_stack_limit;

void tw_report(tw_fault fault);
void tw_use_window(uint32_t window);
void tw_open_buffers(state *, pool *pools);
void tw_note_acquire(pool *, uint32_t lock, int32_t count);
void tw_note_release(pool *, uint32_t lock, int32_t count);
void tw_note_result(void);
bounds *tw_bounds(const uint8_t *pointer);
void tw_check(bounds *, const uint8_t *pointer, uint64_t size, uint32_t writes);
uint8_t *tw_address(uint32_t address);
#pragma GCC visibility pop

#endif
