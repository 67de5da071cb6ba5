// The same source serves both architectures.
#include "../AIE2/lut_based_ops.cpp"
