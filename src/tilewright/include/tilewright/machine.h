/* What an AIE compiler gives every translation unit, in C and in C++: the architecture's macros,
 * the scalar and vector types, and the annotations of the Chess compiler. */
#ifndef TILEWRIGHT_MACHINE_H
#define TILEWRIGHT_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define __TILEWRIGHT__ 1
#define __AIENGINE__ 1
#define __AIECC__ 1
#define __PEANO__ 1
#define __aie__ 1
/* With AMD's own AIE API, this leaves out the part that needs Vitis, as mlir-aie's builds do. */
#define __AIE_API_AIE_ADF_HPP__ 1
#if __AIEARCH__ == 20
#define __AIE2__ 1
#define __AIE_ARCH__ 20
#define __AIE_MODEL_VERSION__ 10200
#define AIE_VECTOR_LDST_ALIGN 32
#else
#define __AIE2P__ 1
#define __AIE_ARCH__ 21
#define __AIE_MODEL_VERSION__ 11500
#define AIE_VECTOR_LDST_ALIGN 64
#endif

#ifdef __cplusplus
#define restrict __restrict
extern "C" {
#endif

/* The core program's runtime. */
#ifdef TW_NATIVE
__attribute__((pure)) uint32_t tw_get_rounding(void), tw_get_saturation(void);
#define tw_rounding tw_get_rounding()
#define tw_saturation tw_get_saturation()
#else
extern uint32_t tw_rounding, tw_saturation;
#endif
void tw_set_rounding(uint32_t mode);
void tw_set_saturation(uint32_t mode);
void tw_acquire(uint32_t lock, int32_t count);
void tw_acquire_equal(uint32_t lock, int32_t value);
void tw_release(uint32_t lock, int32_t value);
uint64_t tw_stream_get(void);
void tw_stream_put(uint32_t word, uint32_t last);
void tw_cascade_get(void *bytes);
void tw_cascade_put(const void *bytes);
void tw_event(uint32_t number);
uint32_t tw_read_register(uint32_t offset);
void tw_write_register(uint32_t offset, uint32_t value);
uint32_t tw_core_id(void);
uint64_t tw_cycles(void);
void tw_broken_promise(int32_t count, int32_t least, int32_t most);
__attribute__((noreturn)) void tw_abort(const char *reason);
__attribute__((noreturn)) void tw_unmodelled(const char *what);
int printf(const char *format, ...) __asm__("tw_printf");

#ifdef __cplusplus
}
#endif

#define TW_INLINE static inline __attribute__((always_inline, nodebug, unused))

TW_INLINE void event0(void) { tw_event(0); }
TW_INLINE void event1(void) { tw_event(1); }

typedef int8_t int8;
typedef uint8_t uint8;
typedef int16_t int16;
typedef uint16_t uint16;
typedef int32_t int32;
typedef uint32_t uint32;
typedef int32_t addr_t;
typedef __bf16 bfloat16;
typedef signed _BitInt(4) int4_t;
typedef unsigned _BitInt(4) uint4_t;
typedef int4_t int4;
typedef uint4_t uint4;
typedef signed _BitInt(8) v2int4;
typedef unsigned _BitInt(8) v2uint4;

#define TW_ALIGNMENT(bytes) ((bytes) < AIE_VECTOR_LDST_ALIGN ? (bytes) : AIE_VECTOR_LDST_ALIGN)
#define TW_VECTOR(name, element, bytes)                                                            \
  typedef element name __attribute__((vector_size(bytes), aligned(TW_ALIGNMENT(bytes))));
#define TW_VECTORS_OF(name, element, size)                                                         \
  TW_VECTOR(v2##name, element, 2 * size)                                                           \
  TW_VECTOR(v4##name, element, 4 * size)                                                           \
  TW_VECTOR(v8##name, element, 8 * size)                                                           \
  TW_VECTOR(v16##name, element, 16 * size)                                                         \
  TW_VECTOR(v32##name, element, 32 * size)                                                         \
  TW_VECTOR(v64##name, element, 64 * size)                                                         \
  TW_VECTOR(v128##name, element, 128 * size)

TW_VECTORS_OF(int8, int8, 1)
TW_VECTORS_OF(uint8, uint8, 1)
TW_VECTORS_OF(int16, int16, 2)
TW_VECTORS_OF(uint16, uint16, 2)
TW_VECTORS_OF(int32, int32, 4)
TW_VECTORS_OF(uint32, uint32, 4)
TW_VECTORS_OF(float, float, 4)
TW_VECTORS_OF(bfloat16, bfloat16, 2)
TW_VECTOR(v32int4, v2int4, 16)
TW_VECTOR(v64int4, v2int4, 32)
TW_VECTOR(v128int4, v2int4, 64)
TW_VECTOR(v256int4, v2int4, 128)
TW_VECTOR(v32uint4, v2uint4, 16)
TW_VECTOR(v64uint4, v2uint4, 32)
TW_VECTOR(v128uint4, v2uint4, 64)
TW_VECTOR(v256uint4, v2uint4, 128)

/* Overloads tell accumulators from vectors, so each gets an element type that no vector has.
 * Machine code passes them in registers of their own, and knows them by elements of 64 bits. */
#ifdef TW_NATIVE
typedef unsigned long long tw_acc32;
#else
typedef long tw_acc32;
#endif
TW_VECTORS_OF(acc32, tw_acc32, 4)
TW_VECTORS_OF(acc64, long long, 8)
TW_VECTORS_OF(accfloat, double, 4)

enum {
  rnd_floor = 0,
  rnd_ceil = 1,
  rnd_sym_floor = 2,
  rnd_sym_ceil = 3,
  rnd_neg_inf = 8,
  rnd_pos_inf = 9,
  rnd_sym_zero = 10,
  rnd_sym_inf = 11,
  rnd_conv_even = 12,
  rnd_conv_odd = 13
};

/* Stock clang lacks these two loop pragmas. They become hints that it has, and
 * hostcode/promises.py turns those into counters. The code generator relies on the least count. */
#ifdef TW_NATIVE
#define min_iteration_count(count) interleave_count((count) + 1024)
#define max_iteration_count(count) vectorize(disable)
#else
#define min_iteration_count(count) interleave_count((count) + 2)
#define max_iteration_count(count) vectorize_width((count) + 2)
#endif

#define __builtin_aiev2_sched_barrier() ((void)0)
#define __builtin_aie2p_sched_barrier() ((void)0)
#define __builtin_aiev2_event(number) tw_event(number)
#define __builtin_aie2p_event(number) tw_event(number)

/* Memory banks only affect timing. */
#define __aie_dm_resource_a
#define __aie_dm_resource_b
#define __aie_dm_resource_c
#define __aie_dm_resource_d
#define __aie_dm_resource_ab
#define __aie_dm_resource_ac
#define __aie_dm_resource_ad
#define __aie_dm_resource_bc
#define __aie_dm_resource_bd
#define __aie_dm_resource_cd
#define __aie_dm_resource_stack

/* Peano ignores Chess's annotations, and so do we. */
#define chess_const(value) __builtin_constant_p(value)
#define chess_manifest(value) (__builtin_constant_p(value) && (value))
#define chess_copy(value) (value)
#define chess_dont_chain(value) (value)
#define chess_dont_care(type) type()
#define chess_alignof(type) __alignof__(type)
#define chess_assert(...)
#define chess_error(...)
#define chess_extra_options(...)
#define chess_flatten_loop
#define chess_keep_sw_loop
#define chess_loop_count(...)
#define chess_loop_range(...)
#define chess_memory_fence()
#define chess_modulo_scheduling_budget_ratio(...)
#define chess_no_hw_loop
#define chess_no_warn_pipelining
#define chess_no_warn_unroll
#define chess_output
#define chess_peel_pipelined_loop(...)
#define chess_pipeline_adjust_preamble(...)
#define chess_pipeline_initiation_interval(...)
#define chess_pipeline_non_leaf_loop_solution(...)
#define chess_prepare_for_pipelining
#define chess_property(...)
#define chess_protect_access
#define chess_report(...)
#define chess_require_pipelining(...)
#define chess_separator()
#define chess_separator_scheduler(...)
#define chess_separator_scheduler_local()
#define chess_storage(...)
#define chess_unroll_loop(...)
#define chess_unroll_loop_preamble
#define chess_warning(...)

#endif
