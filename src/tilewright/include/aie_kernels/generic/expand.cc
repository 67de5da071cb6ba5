// Scales TILE_SIZE uint4, low half of a byte first. A bfloat16 for each GROUP_SIZE follows them.
#include "../common.h"

extern "C" void expand_uint4_to_bfloat16(uint8 *in, bfloat16 *out) {
  library::traced timer;
  auto scales = reinterpret_cast<bfloat16 *>(in + TILE_SIZE / 2);
  for (int i = 0; i < TILE_SIZE; i++)
    out[i] = bfloat16(float(in[i / 2] >> i % 2 * 4 & 15) * float(scales[i / GROUP_SIZE]));
}
