// The exponential of each of 1024 bfloat16.
#include "activation.h"

extern "C" void exp_bf16_1024(bfloat16 *in, bfloat16 *out) {
  library::activate(out, [](auto x) { return library::exponential(x); }, in);
}
