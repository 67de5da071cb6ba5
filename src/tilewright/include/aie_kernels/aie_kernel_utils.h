// Loop annotations, under the names that kernels written for mlir-aie use.
#ifndef _AIE_KERNEL_UTILS_
#define _AIE_KERNEL_UTILS_

#define AIE_LOOP_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define AIE_LOOP_UNROLL(count) AIE_LOOP_PRAGMA(clang loop unroll_count(count))
#define AIE_LOOP_UNROLL_FULL AIE_LOOP_PRAGMA(clang loop unroll(full))
#define AIE_LOOP_NO_UNROLL AIE_LOOP_PRAGMA(clang loop unroll(disable))
#define AIE_LOOP_MIN_ITERATION_COUNT(count) AIE_LOOP_PRAGMA(clang loop min_iteration_count(count))
#define AIE_LOOP_MAX_ITERATION_COUNT(count) AIE_LOOP_PRAGMA(clang loop max_iteration_count(count))
#define AIE_LOOP_RANGE(least, ...)                                                                 \
  AIE_LOOP_MIN_ITERATION_COUNT(least) __VA_OPT__(AIE_LOOP_MAX_ITERATION_COUNT(__VA_ARGS__))

// These only steer a scheduler.
#define AIE_ALLOCATE(...)
#define AIE_KEEP_FREE_FOR_PIPELINING(...)
#define AIE_KEEP_SW_LOOP
#define AIE_LOOP_FLATTEN
#define AIE_MODULO_SCHEDULING_BUDGET_RATIO(...)
#define AIE_NO_HW_LOOP
#define AIE_NO_PREPARE_FOR_PIPELINING
#define AIE_PEEL_PIPELINED_LOOP(...)
#define AIE_PREPARE_FOR_PIPELINING
#define AIE_PREPARE_FOR_POSTPIPELINING
#define AIE_TRY_INITIATION_INTERVAL(...)

#endif
