// x * w1 * silu(x * w2) for each of 1024 bfloat16.
#include "activation.h"

extern "C" void swiglu_bf16(bfloat16 *in, bfloat16 *weights_1, bfloat16 *weights_2, bfloat16 *out) {
  using namespace library;
  auto swiglu = [](floats x, floats w1, floats w2) {
    floats gate = times(x, w2);
    return times(times(x, w1), times(gate, sigmoid(gate)));
  };
  activate(1024, out, swiglu, in, weights_1, weights_2);
}
