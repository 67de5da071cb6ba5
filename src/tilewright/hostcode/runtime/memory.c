/* Decides about the memory accesses that fail the quick comparison in compiled code. */
#include "runtime.h"

/* A read this close to a local or static array is let through with a warning. */
#define NEAR_BYTES 256
#define PATIENCE 100000u
/* Larger buffers and wider reads are taken for tables, which must not be slowed down. */
#define PARAMETER_BUFFER_BYTES 256
#define PARAMETER_BYTES 8
#define PARAMETER_READ_COST 20u

static bounds nowhere;

static uint32_t words_of(const buffer *b) { return (b->address % 4 + b->size + 3) / 4; }

static int is_parameter(const buffer *b, uint32_t word) {
  return b->written[word] == WRITTEN_AS_REGISTER && !b->pool && b->size <= PARAMETER_BUFFER_BYTES;
}

static uint32_t word_of(const buffer *b, uint32_t word) {
  return ((const uint32_t *)(b->bounds.low - b->address % 4))[word];
}

/* Lets accesses take the quick way once the buffer is held, all of it has been written, and it
 * holds no run-time parameter. */
static void refresh(buffer *b) {
  uint32_t words = words_of(b);
  while (b->known_words < words && b->written[b->known_words] &&
         !is_parameter(b, b->known_words))
    b->known_words++;
  b->is_all_known = b->known_words == words;
  b->bounds.high = b->held && b->is_all_known ? b->bounds.low + b->size : NULL;
}

static void stop_watching(buffer *b) {
  for (uint32_t word = b->known_words; word < words_of(b); word++)
    b->written[word] = WRITTEN;
}

static void add_buffer(state *own, uint32_t address, uint32_t size, pool *objects,
                       uint32_t position) {
  uint32_t window = (address - TW_WINDOW_BASE) / TW_WINDOW_BYTES,
           offset = address % TW_WINDOW_BYTES;
  if (window >= TW_WINDOWS || !own->core->window[window] || size > TW_WINDOW_BYTES - offset)
    return;
  if (size < TW_WINDOW_BYTES) /* A whole window is no sign that the core uses it. */
    tw_use_window(window);
  uint8_t *written = own->core->written[window];
  buffer *b = &own->buffers[own->buffer_count++];
  *b = (buffer){.bounds = {.low = own->core->window[window] + offset, .buffer = b},
                .address = address,
                .size = size,
                .position = position,
                .release_site = TW_NO_SITE,
                .patience = PATIENCE,
                .held = !objects,
                .written = written ? written + offset / 4 : NULL,
                .pool = objects};
  if (!written || size == TW_WINDOW_BYTES)
    b->known_words = words_of(b);
  if (objects) {
    b->sibling = objects->first;
    objects->first = b;
  }
  refresh(b);
}

/* Buffers were added in the order of their positions, if at all in order, each before the last. */
static void link_objects(pool *p) {
  uint32_t position = p->depth;
  buffer *later = NULL;
  for (buffer *b = p->first; b; later = b, b = b->sibling) {
    if (b->position != --position)
      return;
    b->next_object = later;
  }
  if (later && !position)
    p->to_take = p->to_give = p->first->next_object = later;
}

void tw_open_buffers(state *own, pool *pools) {
  const struct image *image = own->image;
  const uint32_t *range = image->words + image->constants, *row = range + 4 * image->ranges;
  for (uint32_t i = 0; i < image->pools; i++, row += 3) {
    pools[i] = (pool){.depth = row[2], .acquired_lock = -1};
    own->pool_of_lock[row[0] % LOCKS] = own->pool_of_lock[row[1] % LOCKS] = &pools[i];
  }
  for (uint32_t i = 0; i < image->ranges; i++, range += 4)
    add_buffer(own, range[0], range[1], range[2] < image->pools ? &pools[range[2]] : NULL,
               range[3]);
  for (pool *p = pools; p < pools + image->pools; p++)
    link_objects(p);
  for (uint32_t i = 0; i < TW_WINDOWS; i++)
    add_buffer(own, TW_WINDOW_BASE + i * TW_WINDOW_BYTES, TW_WINDOW_BYTES, NULL, 0);
}

/* Objects are handed over in turn, so the held ones are the `held` that follow the oldest. */
static __attribute__((noinline)) void update_held(pool *p) {
  p->to_take = p->to_give = NULL;
  for (buffer *b = p->first; b; b = b->sibling) {
    int32_t turn = (int32_t)(b->position - p->oldest);
    if (turn < 0)
      turn += p->depth;
    uint8_t held = p->untracked || (p->depth ? turn < p->held : p->held > 0);
    if (held == b->held)
      continue;
    if (!held)
      b->release_site = tw_site;
    b->held = held;
    refresh(b);
  }
}

void tw_note_acquire(pool *p, uint32_t lock, int32_t count) {
  /* A core that is both ends of a FIFO, or waits for exact values, keeps its own rules. */
  if (count <= 0 || (p->acquired_lock >= 0 && p->acquired_lock != (int32_t)lock))
    p->untracked = 1;
  p->acquired_lock = lock;
  p->held += count;
  buffer *b = p->to_take;
  if (!b || count != 1 || p->untracked || b->held)
    return update_held(p);
  p->to_take = b->next_object, b->held = 1;
  if (b->is_all_known)
    b->bounds.high = b->bounds.low + b->size;
  else
    refresh(b);
}

void tw_note_release(pool *p, uint32_t lock, int32_t count) {
  if (count < 0 || count > p->held || p->acquired_lock == (int32_t)lock)
    p->untracked = 1;
  p->held -= count;
  p->oldest += count;
  if (p->depth && p->oldest >= p->depth)
    p->oldest = p->oldest == p->depth ? 0 : p->oldest % p->depth;
  buffer *b = p->to_give;
  if (!b || count != 1 || p->untracked)
    return update_held(p);
  p->to_give = b->next_object, b->held = 0, b->release_site = tw_site, b->bounds.high = NULL;
}

uint8_t *tw_address(uint32_t address) {
  uint32_t window = (address - TW_WINDOW_BASE) / TW_WINDOW_BYTES;
  if (window >= TW_WINDOWS || !tw_state.core->window[window])
    return (uint8_t *)(uintptr_t)address;
  tw_use_window(window);
  return tw_state.core->window[window] + address % TW_WINDOW_BYTES;
}

/* A small integer that becomes a pointer is an address of the core's own. */
uint8_t *tw_pointer(uint64_t integer) {
  return integer >> 20 ? (uint8_t *)(uintptr_t)integer : tw_address((uint32_t)integer);
}

static __attribute__((noinline)) bounds *search(const uint8_t *pointer, uint32_t slot) {
  state *own = &tw_state;
  for (uint32_t i = 0; i < own->buffer_count; i++) {
    buffer *b = &own->buffers[i];
    if ((uintptr_t)pointer - (uintptr_t)b->bounds.low < b->size) {
      own->recent[slot].pointer = pointer;
      return own->recent[slot].bounds = &b->bounds;
    }
  }
  bounds *ends_here = &nowhere;
  for (bounds *object = tw_objects; object; object = object->next) {
    if (object->low <= pointer && pointer < object->high)
      return object;
    if (pointer == object->high)
      ends_here = object;
  }
  return ends_here;
}

/* The object that a pointer of unknown origin points into. */
bounds *tw_bounds(const uint8_t *pointer) {
  uint32_t slot = (uintptr_t)pointer * 0x9E3779B97F4A7C15u >> (64 - LOOKUP_BITS);
  int is_recent = tw_state.recent[slot].pointer == pointer && pointer;
  return is_recent ? tw_state.recent[slot].bounds : search(pointer, slot);
}

static void report(uint32_t kind, int fatal, const bounds *within, const uint8_t *pointer,
                   const access *a, uint64_t size) {
  const buffer *b = within->buffer;
  int64_t extent = b ? b->size : within->high - within->low;
  tw_report((tw_fault){
      .kind = kind,
      .fatal = fatal,
      .other_site = b ? b->release_site : TW_NO_SITE,
      .place = a->place,
      .text = within->name,
      .values = {b ? b->address : 0, extent, (intptr_t)pointer - (intptr_t)within->low,
                 (int64_t)(size >> 32 ? 0xFFFFFFFF : size) | (int64_t)a->alignment << 32 |
                     (int64_t)a->writes << 48},
  });
}

static void overrun(const bounds *within, const uint8_t *pointer, const access *a, uint64_t size) {
  const buffer *b = within->buffer;
  intptr_t first = (intptr_t)within->low - NEAR_BYTES;
  uint64_t readable = within->high - within->low + 2 * NEAR_BYTES;
  if (b) {
    first = (intptr_t)within->low - b->address % TW_WINDOW_BYTES - TW_WINDOW_SLACK;
    readable = TW_WINDOW_BYTES + 2 * TW_WINDOW_SLACK;
  }
  int far = size > readable || (uint64_t)((intptr_t)pointer - first) > readable - size;
  uint32_t kind = a->writes ? TW_FAULT_WRITE_OUT_OF_BOUNDS : TW_FAULT_READ_OUT_OF_BOUNDS;
  report(kind, a->writes || far, within, pointer, a, size);
}

static void note_parameter(const buffer *b, uint32_t word, const access *a) {
  state *own = &tw_state;
  parameter *p = own->parameters, *end = p + own->parameter_count;
  while (p < end && (p->buffer != b || p->word != word))
    p++;
  if (p == own->parameters + MOST_PARAMETERS)
    return;
  own->parameter_count += p == end;
  *p = (parameter){b, a->place, word, word_of(b, word), tw_site};
}

/* The core hands something on. If the sequence has changed a parameter since the core last read
 * it, nothing made the core wait for the new value. */
void tw_note_result(void) {
  state *own = &tw_state;
  uint32_t site = tw_site;
  for (const parameter *p = own->parameters; p < own->parameters + own->parameter_count; p++) {
    uint32_t value = word_of(p->buffer, p->word);
    if (value == p->value || !is_parameter(p->buffer, p->word))
      continue;
    tw_site = p->site;
    tw_report((tw_fault){.kind = FAULT_STALE_PARAMETER,
                         .place = p->place,
                         .values = {p->buffer->address, p->word, p->value, value}});
  }
  tw_site = site, own->parameter_count = 0;
}

static void watch_written(buffer *b, const uint8_t *pointer, const access *a, uint64_t size) {
  uint32_t start = b->address % 4 + (uint32_t)(pointer - b->bounds.low);
  int unwritten = 0;
  for (uint32_t word = start / 4; word <= (start + size - 1) / 4; word++) {
    unwritten |= !b->written[word];
    if (is_parameter(b, word) && !a->writes && size <= PARAMETER_BYTES) {
      note_parameter(b, word, a);
      b->patience -= b->patience < PARAMETER_READ_COST ? b->patience : PARAMETER_READ_COST;
    } else {
      b->written[word] = WRITTEN;
    }
  }
  if (unwritten && !a->writes)
    report(TW_FAULT_UNINITIALIZED, 0, &b->bounds, pointer, a, size);
  if (!b->patience--)
    stop_watching(b);
  refresh(b);
}

static void examine(bounds *within, const uint8_t *pointer, const access *a, uint64_t size) {
  buffer *b = within->buffer;
  uint64_t extent = b ? b->size : (uint64_t)(within->high - within->low);
  if (within == &nowhere)
    report(TW_FAULT_WILD_ACCESS, 1, within, pointer, a, size);
  /* A kernel's own arrays start where any vector could, as they may happen to on the device. */
  if ((uintptr_t)pointer % a->alignment)
    report(TW_FAULT_MISALIGNED, 1, within, pointer, a, size);
  if (size > extent || (uintptr_t)pointer - (uintptr_t)within->low > extent - size) {
    overrun(within, pointer, a, size);
  } else if (b) {
    if (!b->held)
      report(TW_FAULT_NOT_HELD, 0, within, pointer, a, size);
    if (b->known_words < words_of(b))
      watch_written(b, pointer, a, size);
  }
}

RARE void tw_examine(bounds *within, const uint8_t *base, const access *list, uint32_t count) {
  for (const access *a = list; a < list + count; a++)
    examine(within, base + a->offset, a, a->size);
}

/* For a run whose length is only known now. */
void tw_check(bounds *within, const uint8_t *pointer, uint64_t size, uint32_t writes) {
  if (size && (pointer < within->low || pointer >= within->high ||
               size > (uint64_t)(within->high - pointer)))
    examine(within, pointer, &(access){.alignment = 1, .writes = writes}, size);
}
