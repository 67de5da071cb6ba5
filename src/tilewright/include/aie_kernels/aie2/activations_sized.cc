// Activation functions on bfloat16 tiles of any length.
#include "activation.h"

using namespace library;

extern "C" {

void tanh_bf16(bfloat16 *in, bfloat16 *out, int32_t count) {
  transform<activation_lanes>(count, out, [](halves x) { return library::tanh(exact(x)); }, in);
}

void sigmoid_bf16(bfloat16 *in, bfloat16 *out, int32_t count) {
  auto sigmoid = [](halves x) { return gate(aie::mul(x, bfloat16(.5f))); };
  transform<activation_lanes>(count, out, sigmoid, in);
}

void silu_bf16_size(bfloat16 *in, bfloat16 *out, int32_t count) {
  transform<activation_lanes>(count, out, [](halves x) { return silu(x); }, in);
}

void gelu_bf16_size(bfloat16 *in, bfloat16 *out, int32_t count) {
  transform<activation_lanes>(count, out, [](halves x) { return gelu(x); }, in);
}

void leaky_relu_bf16(bfloat16 *in, bfloat16 *out, int32_t count, bfloat16 slope) {
  auto leak = [=](halves x) { return aie::max(x, times(x, slope)); };
  transform<activation_lanes>(count, out, leak, in);
}
}
