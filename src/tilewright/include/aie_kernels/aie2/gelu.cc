// GELU of each of 1024 bfloat16, in the form that uses tanh: (1 + tanh(u)) / 2 is sigmoid(2u).
#include "activation.h"

extern "C" void gelu_bf16(bfloat16 *in, bfloat16 *out) {
  using namespace library;
  auto gelu = [](floats x) {
    floats cubic = aie::add(x, times(times(times(x, x), x), .044715f));
    return times(x, sigmoid(times(cubic, float(M_2_SQRTPI * M_SQRT2))));
  };
  activate(1024, out, gelu, in);
}
