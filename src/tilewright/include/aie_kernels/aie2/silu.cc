// x * sigmoid(x) for each of 1024 bfloat16.
#include "activation.h"

extern "C" void silu_bf16(bfloat16 *in, bfloat16 *out) {
  library::activate(out, [](auto x) { return library::silu(x); }, in);
}
