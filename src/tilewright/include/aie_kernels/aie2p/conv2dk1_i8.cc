// The same source serves both architectures.
#include "../aie2/conv2dk1_i8.cc"
