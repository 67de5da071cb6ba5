/* The array engine: mechanism only. Python supplies the hardware's tables and words all findings.
 *
 * Everything that acts is an agent with a clock of its own. The scheduler runs the earliest agent
 * until it blocks, so an agent may run ahead of the others. Times still come out right, because
 * each unit of a lock and each run of stream data carries the time at which it became available.
 * Where order decides the outcome (arbiters, shared locks, exact lock values, a transfer's start),
 * an agent first lets the others catch up. The files of this folder are compiled as one.
 */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <tilewright/core_abi.h>

#include "facts.h" /* Generated from tilewright.target and protocol.py. */

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define INLINE static inline __attribute__((always_inline))
#define COLD static __attribute__((cold, noinline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t cycles;

typedef struct engine engine;
typedef struct tile tile;
typedef struct agent agent;
typedef struct channel channel;

enum {
  MAX_TILES = 64,
  MAX_AGENTS = MAX_TILES * SLOT_COUNT + 1,
  MAX_SINKS = 96,
  MAX_HOPS = 256,
  MAX_REGIONS = 256,
  MAX_NOTICES = 1024,
  FIFO_WORDS = 256,
  STAGING_WORDS = 4096,
  CASCADE_DEPTH = 4,
  CORE_CHANNELS = 4,
  LOCK_RING = MAX_LOCK_VALUE + 1,
  CIRCUIT = PACKET_IDS, /* The route of a source before any packet header is looked at. */
  NORMAL_PACE = 16,
  NO_GIVER = 0xFFFF,
  COUNTED_KERNELS = 64,
  PERIOD_CYCLES = 256,
  PERIODS = 8192,
  PARCELS = 32,
  QUEUED_JOBS = 256,
  KNOWN_STRETCHES = 128,
  CACHE_LINE = 64,
  /* After a tile's addresses come the marks of its written words. The odd size spreads cache sets. */
  TILE_BYTES = TILE_SPACE + LARGEST_MEMORY / 4 + 0x1440,
};

/* The mark of a word of memory. Core code watches those from registers, as run-time parameters. */
enum { UNWRITTEN, WRITTEN, WRITTEN_AS_REGISTER };

/* A core that takes its own objects must pause, or it could overwrite one before Python looks. */
enum { WATCH = 1, WATCH_AND_PAUSE };

typedef struct lock {
  int32_t value;
  u32 head;
  agent *waiters, *releaser, *acquirer;
  cycles changed;
  int64_t taken, given;
  int shared;     /* Several agents acquire it, so the order in which they come matters. */
  int32_t number; /* LOCK_RING * tile + id */
  int watched;    /* Python hears of each release. */
  cycles available[LOCK_RING];
  uint16_t giver[LOCK_RING]; /* The agent that released each unit. */
} lock;

typedef struct arbiter {
  agent *owner, *waiters;
  int last_owner;
  cycles freed;
} arbiter;

/* The words that have left a source but not reached its consumer: all FIFOs on the way, as one. */
typedef struct sink {
  agent *consumer, *feeder;
  u32 capacity, count, head, runs, first_run;
  int headerless;
  cycles drained;
  struct run {
    u32 count, last;
    cycles arrival;
  } run[FIFO_WORDS];
  u32 word[FIFO_WORDS];
} sink;

typedef struct route {
  u32 generation, sink_count, arbiter_count, hop_count;
  int needs_header, dead_end;
  struct branch {
    sink *sink;
    int drops_header, latency;
  } branch[MAX_SINKS];
  arbiter *arbiter[MAX_SINKS];
  int32_t hop[MAX_HOPS][3]; /* Tile, slave port, master port. */
} route;

typedef struct source {
  route *route; /* Of the open packet, or the circuit. */
  int open, stalled, deferred, eager;
  sink *narrowest; /* While it waits: the sink with the least room. */
  arbiter *blocker;
  route *routes[PACKET_IDS + 1];
} source;

struct agent {
  cycles time;
  void (*step)(agent *);
  engine *engine;
  tile *tile;
  int id, slot, wait, queued, caught_up, listed, pace;
  int has_asked; /* Python for the counters that it is about to read. */
  u32 noticed; /* Bit for each kind of notice already given in this run. */
  agent *next_waiter;
  lock *lock;
  int32_t wanted;
  sink *in;
  cycles spent[SPAN_KINDS];
  cycles on_memory; /* The part of its busy time lost to host memory, or to bank conflicts. */
  int64_t words, objects;
  source out;
};

/* A descriptor, decoded. Its words are visited in runs, under up to four nested counters. */
typedef struct transfer {
  int fresh, plain, all_written;
  u32 run, levels, count[4], step[4];
  u64 extent; /* One past the furthest word. */
  int64_t field[FIELD_COUNT];
} transfer;

typedef struct task {
  u32 first, repeats, token, op, run, chain;
  cycles time;
} task;

struct channel {
  agent agent;
  int state, outward, number, ends_on_last, compresses;
  const transfer *transfer; /* The tile's copy, or `latched` once that has been rewritten. */
  u32 descriptor, remaining, in_run, index[4], header;
  u32 word_ticks; /* A shim's: for how long each word of this descriptor holds host memory. */
  u32 *at; /* The start of the current run; null if words must be looked up one by one. */
  u64 address;
  lock *acquires, *releases;
  task task, queue[QUEUE_DEPTH];
  u32 queued, tokens, first_token, lost_token, overflowed;
  cycles token_time[16];
  u32 unconfirmed, confirmed_epoch;
  cycles landed, awaited_until; /* When its last word came, and its last awaited task ended. */
  int watched;                  /* Python hears of each task. */
  u32 packed[18], packed_at, packed_count; /* One compressed block. */
  transfer latched;
};

typedef struct fiber {
  void *state, *stack;
} fiber;

/* A copy into a lent memory or, with nothing to copy from, a stretch of the core `target`. */
typedef struct job {
  _Alignas(CACHE_LINE) u64 ticket;
  void *target;
  const void *from;
  size_t bytes;
} job;

/* A thread besides the scheduler's. It does its jobs in the order of their tickets. */
typedef struct assistant {
  u64 posted, known_done, last_reader[PARCELS];
  _Alignas(CACHE_LINE) int is_dismissed;
  _Alignas(CACHE_LINE) u64 done;
  job job[QUEUED_JOBS];
} assistant;

typedef struct crew {
  u32 size, share; /* The assistants run about `share` in SHARES of the cores. */
  u32 cores_away, launches, overlaps, parcel;
  u32 parcel_words; /* What posted copies read of the present parcel. */
  int is_short_handed;
  int64_t reviewed, waited, grows_from; /* In nanoseconds. */
} crew;

typedef struct core {
  tw_core abi;
  fiber fiber, *returns_to;
  _Alignas(CACHE_LINE) agent agent;
  u64 reach; /* The tiles whose memories it has used. */
  assistant *keeper;
  u64 last_job;
  int is_away, awaits_posting;
  cycles stretch_began;
  struct stretch {
    u32 key, shortest;
  } *stretch;
  tw_entry entry;
  lock *locks[TW_WINDOWS];
  int started, has_answered;
  lock *taken, *unanswered; /* Inputs from a DMA since the last result: held, and used up. */
  int64_t services, services_at_yield, clock_at_yield, alone;
  struct overlap { /* When each of a tile's channels is expected to be at work in its memory. */
    cycles from, until;
  } overlap[CORE_CHANNELS];
  cycles overlaps_until, overlapped;
  tw_meter meter;
  int counts_work;
  int64_t work_booked[TW_WORK_KINDS], work_before_run[TW_WORK_KINDS];
  struct calls { /* Those of one kernel that have ended in this run, and the one that is open. */
    int64_t kernel, site, count, cycles, work[TW_WORK_KINDS];
  } calls[COUNTED_KERNELS], call;
  struct core *cascade_peer;
  u32 cascade_count, cascade_head;
  cycles cascade_time[CASCADE_DEPTH];
  uint8_t cascade[CASCADE_DEPTH][TW_CASCADE_BYTES];
  struct stretch known_stretches[KNOWN_STRETCHES];
} core;

/* A control port or a trace unit: it sends what has been put in its queue. */
typedef struct feeder {
  agent agent;
  u64 *queue; /* With the end mark in bit 32. */
  u32 sent, count, room;
  u32 expects, address, beats;
} feeder;

struct tile {
  int index, column, row, kind, touched, has_memory;
  int has_counters; /* Its counters or timers have been written, so Python keeps them. */
  const struct kind_facts *facts;
  u32 *space; /* Memory and registers at their real offsets. */
  uint8_t *written;
  core *borrower; /* Of its memory, if that is lent. */
  arbiter arbiter[ARBITERS];
  struct claim { /* On a shim's descriptor, by the tasks that use it. */
    u32 tasks, epoch, op, agent;
  } claim[MAX_DESCRIPTORS];
  channel channel[2 * MAX_CHANNELS];
  core core;
  feeder feeder[3];
  transfer transfer[MAX_DESCRIPTORS];
  lock lock[MAX_LOCKS];
};

typedef struct region {
  u64 address, size, slack; /* The slack is the unused rest of a last page. */
  uint8_t *bytes;
  u64 use;
} region;

typedef struct controller {
  agent agent;
  const u32 *next, *end;
  u32 op, epoch, run;
  int array_is_level; /* It has let the array catch up, for the write that it is about to make. */
  u32 unserved;       /* The tokens that have come since its last wait. */
  cycles awaited_until, polled_until; /* The latest moments that its waits have vouched for. */
  agent *awaited;
} controller;

/* Where the two NPUs differ. */
typedef struct traits {
  int west_is_own; /* The first memory tile's west window leads to its own memory. */
  int mask_words;  /* Of a compressed block. */
  int burst_words[4]; /* By the descriptor's code. */
} traits;

typedef struct period {
  u64 number;
  u32 free; /* Ticks of host memory that nobody has booked. */
} period;

struct engine {
  u32 heap_size;
  int stop, strict, checks, details, recording, rewired, configuring;
  u32 generation;
  u64 random;
  cycles now, started;
  u64 first_period; /* Each run numbers its periods afresh. */
  int64_t progress;
  u64 lent; /* The tiles whose memories cores have borrowed. */
  fiber scheduler, *running;
  int threads;
  crew crew;
  controller controller;
  int columns, rows;
  traits traits;
  struct costs costs;
  u32 listed_count, region_count, notice_count;
  u64 record_count, record_room;
  int64_t (*records)[RECORD_FIELDS];
  uint8_t *arena;
  size_t arena_size;
  struct entry {
    cycles time;
    agent *agent;
  } heap[MAX_AGENTS];
  agent *listed[MAX_AGENTS]; /* The agents that have ever run. */
  region region[MAX_REGIONS];
  period period[PERIODS];
  int64_t notice[MAX_NOTICES][NOTICE_FIELDS];
  assistant assistant[MAX_THREADS];
  _Alignas(CACHE_LINE) u32 parcel[PARCELS][STAGING_WORDS];
  tile tile[];
};

static inline u32 bits(u32 word, int shift, int width) {
  return word >> shift & (u32)((1ull << width) - 1);
}

static inline u32 placed(u32 value, int shift, int width) {
  return (value & (u32)((1ull << width) - 1)) << shift;
}

static inline u32 *register_at(tile *t, u32 offset) { return t->space + offset / 4; }

static inline tile *tile_at(engine *e, int column, int row) {
  int inside = column >= 0 && column < e->columns && row >= 0 && row < e->rows;
  return inside ? &e->tile[column * e->rows + row] : NULL;
}

/* A tile's memory is filled when it is first needed, since most designs leave most tiles alone. */
static inline void open_memory(tile *t) {
  if (!RARELY(!t->has_memory)) return;
  t->has_memory = 1;
  memset(t->space, UNWRITTEN_BYTE, t->facts->memory_size);
}

static inline uint8_t *mark_of(engine *e, const u32 *word) {
  tile *t = &e->tile[((const uint8_t *)word - (const uint8_t *)e->tile->space) / TILE_BYTES];
  return t->written + (word - t->space);
}

static inline agent *agent_in(tile *t, int slot) {
  if (slot < SLOT_CORE) return &t->channel[slot].agent;
  return slot == SLOT_CORE ? &t->core.agent : &t->feeder[slot - SLOT_CONTROL].agent;
}

/* What the files need of one another, against the order in which they are included. */
static u32 channel_room(agent *a);
static void channel_receive(channel *c, const u32 *words, u32 count, int last, cycles arrival);
static void check_access(agent *a, u32 offset, int writes);
static int awaits_counters(agent *a, tile *t, u32 offset, u32 words);
static u32 read_register(tile *t, u32 offset, cycles time);
static void write_register(tile *t, u32 offset, u32 value, agent *writer);
