// The same source serves both architectures.
#include "../AIE2/vec_math.h"
