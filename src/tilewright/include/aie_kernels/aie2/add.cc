// Adds two tiles of 1024 bfloat16, element by element. The core's rounding mode applies.
#include "../transform.h"

extern "C" {

void eltwise_add_bf16_scalar(bfloat16 *a, bfloat16 *b, bfloat16 *out) {
  library::transform_scalar(1024, out, [](bfloat16 x, bfloat16 y) { return x + y; }, a, b);
}

void eltwise_add_bf16_vector(bfloat16 *a, bfloat16 *b, bfloat16 *out) {
  library::transform<32>(1024, out, [](auto x, auto y) { return aie::add(x, y); }, a, b);
}
}
