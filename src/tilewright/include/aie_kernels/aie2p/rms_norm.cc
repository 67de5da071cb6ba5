// Divides a row by the root of its mean square.
#include "norm.h"

extern "C" void rms_norm(bfloat16 *in, bfloat16 *out, int32_t count) {
  library::normalize(in, out, count, bfloat16(0), library::spread(in, count, bfloat16(0)));
}

extern "C" void rms_norm_eps(bfloat16 *in, bfloat16 *out, int32_t count, float epsilon) {
  library::normalize(in, out, count, bfloat16(0), library::spread(in, count, bfloat16(0)), epsilon);
}
