// Kernels on each element of bfloat16 tiles of any length. The core's rounding mode applies.
#include "../transform.h"

using library::transform;

extern "C" {

void eltwise_add_bf16_vector_size(bfloat16 *a, bfloat16 *b, bfloat16 *out, int32_t count) {
  transform<32>(count, out, [](auto x, auto y) { return aie::add(x, y); }, a, b);
}

void eltwise_mul_bf16_vector_size(bfloat16 *a, bfloat16 *b, bfloat16 *out, int32_t count) {
  transform<32>(count, out, [](auto x, auto y) { return aie::mul(x, y); }, a, b);
}

void eltwise_mul_add_bf16_vector(bfloat16 *a, bfloat16 *b, bfloat16 *out, int32_t is_mul) {
  (is_mul ? eltwise_mul_bf16_vector_size : eltwise_add_bf16_vector_size)(a, b, out, 1024);
}

void relu_bf16_size(bfloat16 *in, bfloat16 *__restrict out, int32_t count) {
  transform<32>(count, out, [](auto x) { return aie::max(x, bfloat16(0)); }, in);
}

// Each bound is the bits of a bfloat16, since a run-time parameter is an integer.
void clamp_bf16(bfloat16 *in, bfloat16 *__restrict out, int32_t count, int32_t low, int32_t high) {
  auto number = [](int32_t bits) { return __builtin_bit_cast(bfloat16, uint16_t(bits)); };
  auto clamp = [&](auto x) { return aie::min(aie::max(x, number(low)), number(high)); };
  transform<32>(count, out, clamp, in);
}
}
