// Multiplies elements of BIT_WIDTH bits by a factor, which is first narrowed to their type.
#include "../transform.h"

using library::sized;

extern "C" {

void vector_scalar_mul_scalar(sized *in, sized *out, int32 *factor, int32 count) {
  sized by = *factor;
  library::transform_scalar(count, out, [=](sized x) { return uint32(x) * by; }, in);
}

void vector_scalar_mul_vector(sized *in, sized *__restrict out, int32 *factor, int32 count) {
  sized by = *factor;
  auto scaled = [=](auto v) { return aie::mul(v, by).template to_vector<sized>(); };
  library::transform<64 / sizeof(sized)>(count, out, scaled, in);
}
}
