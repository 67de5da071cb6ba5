// The same source serves both architectures.
#include "../aie2/mm.cc"
