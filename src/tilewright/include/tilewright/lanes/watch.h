/* What `--numerics` adds to the operations. Without TW_NUMERICS it is nothing. */

#ifdef TW_NUMERICS
#ifdef __cplusplus
extern "C" {
#endif
/* Each call keeps its own line. */
__attribute__((nomerge, cold)) void tw_not_finite(int is_nan);
__attribute__((nomerge, cold)) void tw_out_of_range(int64_t value, int bits, int saturates);
#ifdef __cplusplus
}
#endif

/* `taint` is a sum of LANES_TAINT: zero in the lanes whose operands were all finite. */
LANES_GENERIC void lanes_watch(VECTOR(float) result, VECTOR(float) taint) {
  if (__builtin_reduce_or((result - result != 0) & (taint == 0)))
    tw_not_finite(__builtin_reduce_or((result != result) & (taint == 0)) != 0);
}

#define LANES_TAINT(x) ((x) - (x))
#define LANES_WATCH(result, taint) lanes_watch(result, taint)
#define LANES_WATCH_RANGE(x, low, high, bits, saturates)                                           \
  do {                                                                                             \
    int64_t least = __builtin_reduce_min(x), most = __builtin_reduce_max(x);                       \
    if (least < (low) || most > (high))                                                            \
      tw_out_of_range(most > (high) ? most : least, bits, saturates);                              \
  } while (0)
#else
#define LANES_WATCH(result, taint) ((void)0)
#define LANES_WATCH_RANGE(x, low, high, bits, saturates) ((void)0)
#endif
