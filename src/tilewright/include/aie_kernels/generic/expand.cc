// Scales TILE_SIZE uint4, low half of a byte first. A bfloat16 for each GROUP_SIZE follows them.
#include "../common.h"

extern "C" void expand_uint4_to_bfloat16(uint8 *in, bfloat16 *out) {
  library::traced timer;
  auto scales = reinterpret_cast<bfloat16 *>(in + TILE_SIZE / 2);
  for (int i = 0; i < TILE_SIZE; i += 32) {
    auto bytes = aie::load_v<32>(reinterpret_cast<uint4 *>(in + i / 2)).unpack();
    auto scaled = aie::mul(aie::to_float<bfloat16>(bytes.unpack()), scales[i / GROUP_SIZE]);
    aie::store_v(out + i, scaled.to_vector<bfloat16>());
  }
}
