// Clears BYTES bytes.
#include "../aie2/zero.cc"

extern "C" void zero_tile(uint8 *out) { zero_vectorized<uint8, BYTES, 1>(out); }
