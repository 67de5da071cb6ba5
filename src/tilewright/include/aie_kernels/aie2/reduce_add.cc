// The sum of an array of int32, which wraps.
#include "reduce.h"

REDUCTION(add, , int32, 0)
