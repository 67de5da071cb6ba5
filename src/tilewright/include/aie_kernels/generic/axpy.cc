// z = a * x + y on bfloat16, rounded once in the core's own mode.
#include "../transform.h"

extern "C" {

void saxpy(bfloat16 *x, bfloat16 *y, float a, bfloat16 *z, int32_t count) {
  auto step = [factor = bfloat16(a)](auto u, auto v) { return aie::add(aie::mul(u, factor), v); };
  library::transform<16>(count, z, step, x, y);
}

void saxpy_scalar(bfloat16 *x, bfloat16 *y, bfloat16 a, bfloat16 *z, int32_t count) {
  auto step = [=](float u, float v) { return bfloat16(float(a) * u + v); };
  library::transform_scalar(count, z, step, x, y);
}
}
