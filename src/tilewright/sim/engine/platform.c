/* What differs between systems: zeroed pages, a clock, giving way to threads, and fibers. */

enum { STACK_BYTES = 2 << 20 };

static void fiber_main(void *argument);

/* Gets a cache line from another processor ahead of a store. Compilers know of no such x86. */
static inline void claim_line(const void *line) {
#ifdef __x86_64__
  __asm__("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

static inline void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __builtin_arm_yield();
#endif
}

#ifdef _WIN32

/* Declared here because windows.h takes longer to compile than the whole engine. */
#define SYSTEM __declspec(dllimport)
SYSTEM void *VirtualAlloc(void *, size_t, u32, u32);
SYSTEM int VirtualFree(void *, size_t, u32);
SYSTEM int QueryPerformanceCounter(int64_t *);
SYSTEM int QueryPerformanceFrequency(int64_t *);
SYSTEM void Sleep(u32);
SYSTEM int SwitchToThread(void);
SYSTEM void *CreateFiberEx(size_t, size_t, u32, void (*)(void *), void *);
SYSTEM void *ConvertThreadToFiber(void *);
SYSTEM int ConvertFiberToThread(void);
SYSTEM void SwitchToFiber(void *);
SYSTEM void DeleteFiber(void *);
enum { COMMIT_AND_RESERVE = 0x3000, READ_WRITE = 4, RELEASE_PAGES = 0x8000 };

static void *pages_allocate(size_t size) {
  return VirtualAlloc(NULL, size, COMMIT_AND_RESERVE, READ_WRITE);
}
static void pages_free(void *pages, size_t size) { VirtualFree(pages, 0, RELEASE_PAGES); }
static int64_t nanoseconds(void) {
  int64_t ticks, rate;
  QueryPerformanceCounter(&ticks), QueryPerformanceFrequency(&rate);
  return (int64_t)(1e9 * (double)ticks / (double)rate);
}
static void nap(void) { Sleep(1); }
static void yield_thread(void) { SwitchToThread(); }

static void fiber_free(fiber *f) {
  if (f->state) DeleteFiber(f->state);
  f->state = NULL;
}
static int fiber_start(fiber *f, void *argument) {
  fiber_free(f);
  f->state = CreateFiberEx(0, 2 * STACK_BYTES, 0, fiber_main, argument);
  return f->state != NULL;
}
static void fibers_enter(fiber *scheduler) { scheduler->state = ConvertThreadToFiber(NULL); }
static void fibers_leave(void) { ConvertFiberToThread(); }
static inline void fiber_switch(fiber *from, fiber *to) { SwitchToFiber(to->state); }

#else

#include <sched.h>
#include <sys/mman.h>
#include <time.h>

static void *pages_allocate(size_t size) {
  void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}
static void pages_free(void *pages, size_t size) { munmap(pages, size); }

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static void yield_thread(void) { sched_yield(); }
static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL); }

/* A suspended fiber is its stack pointer, above which lie the registers that calls preserve. */
#if defined(__x86_64__)
enum { SAVED_WORDS = 7, ARGUMENT_WORD = 4, FUNCTION_WORD = 3, RETURN_WORD = 6 };
__attribute__((naked, noinline)) static void swap_stacks(void **save, void *load) {
  __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
          "mov %rsp, (%rdi); mov %rsi, %rsp\n"
          "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}
__attribute__((naked)) static void first_frame(void) { __asm__("mov %rbx, %rdi; call *%r12"); }
#elif defined(__aarch64__)
enum { SAVED_WORDS = 20, ARGUMENT_WORD = 0, FUNCTION_WORD = 1, RETURN_WORD = 11 };
#define SAVED_PAIRS(op)                                                                       \
  op " x19, x20, [sp]\n" op " x21, x22, [sp, 16]\n" op " x23, x24, [sp, 32]\n"                \
  op " x25, x26, [sp, 48]\n" op " x27, x28, [sp, 64]\n" op " x29, x30, [sp, 80]\n"            \
  op " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n"            \
  op " d14, d15, [sp, 144]\n"
__attribute__((naked, noinline)) static void swap_stacks(void **save, void *load) {
  __asm__("sub sp, sp, 160\n" SAVED_PAIRS("stp") "mov x2, sp\n str x2, [x0]\n mov sp, x1\n"
          SAVED_PAIRS("ldp") "add sp, sp, 160\n ret");
}
__attribute__((naked)) static void first_frame(void) { __asm__("mov x0, x19\n blr x20"); }
#else
#error "the simulator has no fibers for this processor"
#endif

static void fiber_free(fiber *f) {
  if (f->stack) pages_free(f->stack, 2 * STACK_BYTES);
  f->stack = NULL;
}

static int fiber_start(fiber *f, void *argument) {
  if (!f->stack && !(f->stack = pages_allocate(2 * STACK_BYTES))) return 0;
  /* Stacks start at different offsets in a page, or their tops would share cache sets. */
  size_t stagger = ((uintptr_t)argument >> 12) % 31 * 128;
  void **frame = (void **)((char *)f->stack + 2 * STACK_BYTES - stagger) - SAVED_WORDS;
  frame[ARGUMENT_WORD] = argument;
  frame[FUNCTION_WORD] = (void *)fiber_main;
  frame[RETURN_WORD] = (void *)first_frame;
  f->state = frame;
  return 1;
}

static void fibers_enter(fiber *scheduler) {}
static void fibers_leave(void) {}

static inline void fiber_switch(fiber *from, fiber *to) {
  /* Through an opaque pointer, so that the compiler assumes nothing of a body it cannot read. */
  static void (*volatile swap)(void **, void *) = swap_stacks;
  swap(&from->state, to->state);
}

#endif
