// Replaces the negative elements of a tile of 1024 bfloat16 by zero.
#include "../transform.h"

extern "C" void bf16_relu(bfloat16 *in, bfloat16 *__restrict out) {
  library::transform<32>(1024, out, [](auto v) { return aie::max(v, bfloat16(0)); }, in);
}
