// Rounds float to the nearest bfloat16, whatever the core's mode.
#include "../transform.h"

extern "C" void cast_f32_bf16_row(float *in, bfloat16 *__restrict out, int32_t count) {
  library::rounding nearest(aie::rounding_mode::conv_even);
  library::transform<16>(count, out, [](auto x) { return aie::accum<accfloat, 16>(x); }, in);
}
