// x * sigmoid(x) for each of 1024 bfloat16.
#include "activation.h"

extern "C" void silu_bf16(bfloat16 *in, bfloat16 *out) {
  using namespace library;
  activate(1024, out, [](floats x) { return times(x, sigmoid(x)); }, in);
}
