// The greatest of an array, or of two single elements.
#include "reduce.h"

REDUCTION(max, , int32, INT32_MIN)
REDUCTION(max, _bfloat16, bfloat16, bfloat16(-__builtin_inff()))

extern "C" {
void compute_max(int32 *a, int32 *b, int32 *out) { *out = std::max(*a, *b); }
void compute_max_bfloat16(bfloat16 *a, bfloat16 *b, bfloat16 *out) { *out = std::max(*a, *b); }
}
