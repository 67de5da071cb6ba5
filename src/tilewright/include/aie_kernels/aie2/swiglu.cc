// x * w1 * silu(x * w2) for each of 1024 bfloat16.
#include "activation.h"

extern "C" void swiglu_bf16(bfloat16 *in, bfloat16 *weights_1, bfloat16 *weights_2, bfloat16 *out) {
  using namespace library;
  auto swiglu = [](halves x, halves w1, halves w2) {
    return times(times(x, w1), silu(times(x, w2)));
  };
  activate(out, swiglu, in, weights_1, weights_2);
}
