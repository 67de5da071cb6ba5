// Builds link with this file for its tables. Our functions need none.
#include "lut_based_ops.h"
