// GELU of each of 1024 bfloat16, in the form that uses tanh.
#include "activation.h"

extern "C" void gelu_bf16(bfloat16 *in, bfloat16 *out) {
  using namespace library;
  auto gelu = [](halves x) {
    halves cubic = aie::add(x, times(times(x, times(x, x)), bfloat16(.044715f)));
    return gated(x, aie::mul(cubic, bfloat16(M_2_SQRTPI * M_SQRT1_2)));
  };
  activate(out, gelu, in);
}
