/* The interface between the array engine and core code that was compiled for this computer.
 *
 * The engine fills one tw_core for each core and calls the program's entry point on that core's
 * fiber. The entry point returns when the core is done. Any service may switch fibers, or return on
 * another thread while other cores run. The engine may abandon a fiber inside any service: core
 * code owns nothing that needs unwinding.
 */
#ifndef TILEWRIGHT_CORE_ABI_H
#define TILEWRIGHT_CORE_ABI_H

#include <stdint.h>

#define TW_ABI_VERSION 1

/* A core sees four data memories of 64 KiB: south, west, north and east (its own), in that order
 * from address 0x40000. Lock ids count the same way, 16 to a memory. */
#define TW_WINDOWS 4
#define TW_WINDOW_BASE 0x40000u
#define TW_WINDOW_BYTES 0x10000u
/* A read that overruns is only a warning, so this much on each side of a window is readable. */
#define TW_WINDOW_SLACK 4096u
#define TW_CASCADE_BYTES 64
#define TW_NO_SITE 0xFFFFFFFFu

typedef struct tw_core tw_core;

/* A line of a C++ kernel. */
typedef struct tw_place {
  const char *file;
  const char *function;
  uint32_t line, column;
  const char *source; /* The whole text, if the kernel came from a string and not a file. */
} tw_place;

enum tw_fault_kind {
  TW_FAULT_WRITE_OUT_OF_BOUNDS = 1,
  TW_FAULT_READ_OUT_OF_BOUNDS,
  TW_FAULT_WILD_ACCESS,
  TW_FAULT_MISALIGNED,
  TW_FAULT_NOT_HELD,
  TW_FAULT_UNINITIALIZED,
  TW_FAULT_BROKEN_PROMISE,
  TW_FAULT_ABORT,
  TW_FAULT_DIVISION_BY_ZERO,
  TW_FAULT_RUNAWAY_STACK,
  TW_FAULT_STACK_OVERFLOW,
  TW_FAULT_UNMODELLED,
  TW_FAULT_PRINT
};

/* The engine need not look inside, beyond `fatal`: tilewright.hostcode words it. */
typedef struct tw_fault {
  uint32_t kind;
  uint32_t fatal; /* If set, the service must not return. */
  uint32_t site;
  uint32_t other_site;
  const tw_place *place; /* Null outside kernels. */
  const char *text;
  int64_t values[4];
} tw_fault;

typedef struct tw_services {
  /* As the instruction: a negative value waits for at least -value and subtracts that much; any
   * other waits until the lock equals it. */
  void (*acquire)(tw_core *, uint32_t lock, int32_t value);
  void (*release)(tw_core *, uint32_t lock, int32_t value);
  /* One word of the core's stream port. The result has the end mark in bit 32. */
  uint64_t (*stream_get)(tw_core *);
  void (*stream_put)(tw_core *, uint32_t word, uint32_t last);
  void (*cascade_get)(tw_core *, void *bytes);
  void (*cascade_put)(tw_core *, const void *bytes);
  /* The instruction events 0 and 1 of the trace unit. */
  void (*event)(tw_core *, uint32_t number);
  /* The processor bus, by offset in the core's own tile. */
  uint32_t (*read_register)(tw_core *, uint32_t offset);
  void (*write_register)(tw_core *, uint32_t offset, uint32_t value);
  /* Called on a loop's back edge once `cycles` has passed `deadline`. Here the engine lets others
   * run, looks at its stop flag and watchdog, and moves `deadline` on. */
  void (*yield)(tw_core *);
  /* Each warning comes once for each place and run. */
  void (*fault)(tw_core *, const tw_fault *);
  /* The stream without waiting: these give -1, and 0, where the others would wait. */
  int64_t (*stream_try_get)(tw_core *);
  uint32_t (*stream_try_put)(tw_core *, uint32_t word, uint32_t last);
  /* Comes before the first use of a window that is `closed`. It takes no time. */
  void (*open_window)(tw_core *, uint32_t window);
  void (*cross)(tw_core *);
} tw_services;

/* The cycles in which the multiplier, a load unit and the store unit issue, and the products of two
 * numbers that the multiplier makes. */
enum tw_work { TW_VECTOR, TW_LOAD, TW_STORE, TW_PRODUCTS, TW_WORK_KINDS };

/* What measures a core of an array. */
typedef struct tw_meter {
  int64_t work[TW_WORK_KINDS]; /* Core code adds to these, if it was built to count. */
  /* Null unless anybody asks where the time goes. `kernel` is any number that tells it apart. */
  void (*call_begins)(tw_core *, uint32_t kernel);
  void (*call_ends)(tw_core *);
  uint64_t (*timer)(tw_core *); /* The core module's. It takes no time, but may switch fibers. */
} tw_meter;

struct tw_core {
  /* Simulated time. Core code adds what it computes; services may move it forward. */
  int64_t cycles;
  /* The engine keeps this a bounded way ahead of `cycles`, and changes it only in services. */
  int64_t deadline;

  /* Set by the engine before the entry point is called. */
  const tw_services *services;
  const uint32_t *image;       /* Program memory, which holds the constants and buffer ranges. */
  uint8_t *window[TW_WINDOWS]; /* Aligned to 64 bytes; null where there is no such neighbour. */
  /* One byte for each 32-bit word of a window: nonzero once a DMA, a register write or a core has
   * stored there. Null turns the search for uninitialised reads off. */
  uint8_t *written[TW_WINDOWS];
  uint32_t stack_bytes; /* Of the fiber: at least 1 MiB. */
  uint32_t column, row;

  /* Set by core code, for the engine's reports. */
  uint32_t site;         /* The op of the core's body that is running: an index of its sites. */
  const tw_place *place; /* The kernel line that last yielded or called a service, or null. */

  void *context; /* Set by the engine: what it was given along with the entry point. */
  uint32_t run;  /* The engine counts the runs that it begins. */
  uint32_t closed; /* A bit for each window that the engine does not know the core to use. */

  tw_meter *meter; /* Null for a core with no array around it. */
  const tw_fault *request; /* The next `yield` tells Python of it, and changes no order. */

  /* A body that uses data only through its kernels keeps `is_between_calls`. While the engine
   * `follows_calls`, each change of it comes with a call of `cross`. */
  uint32_t is_between_calls, follows_calls;
};

typedef void (*tw_entry)(tw_core *);

#endif
