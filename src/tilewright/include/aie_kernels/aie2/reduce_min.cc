// The least of an array of int32.
#include "reduce.h"

REDUCTION(min, , int32, INT32_MAX)
