// The same source serves both architectures.
#include "../aie2/bf16_exp.cc"
