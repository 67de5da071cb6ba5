// The same source serves both architectures.
#include "../aie2/silu.cc"
