// The same source serves both architectures.
#include "../aie2/softmax.cc"
