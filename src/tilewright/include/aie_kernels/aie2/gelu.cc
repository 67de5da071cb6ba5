// GELU of bfloat16, in the form that uses tanh.
#include "activation.h"

// Other kernels include this file for the function that takes a length.
inline void gelu_tanh_approx_bf16(bfloat16 *in, bfloat16 *out, int32_t count) {
  using namespace library;
  transform<activation_lanes>(count, out, [](halves x) { return gelu(x); }, in);
}

extern "C" void gelu_bf16(bfloat16 *in, bfloat16 *out) { gelu_tanh_approx_bf16(in, out, 1024); }
