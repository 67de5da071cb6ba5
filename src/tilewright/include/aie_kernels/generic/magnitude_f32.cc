// The sizes of `count` complex floats: first come all real parts, then all imaginary ones.
#include "../floats.h"

extern "C" void magnitude_f32(float *in, float *out, int32_t count) {
  using namespace library;
  rounding nearest(aie::rounding_mode::conv_even);
  traced timer;
  for (int i = 0; i < count; i += float_lanes) {
    floats x = aie::load_v<float_lanes>(in + i), y = aie::load_v<float_lanes>(in + count + i);
    floats square = fused(x, x, product(y, y));
    floats share = inverse_root(aie::max(square, all(0x1p-110f))), size = product(square, share);
    floats left_over = fused(negated(size), size, square);
    aie::store_v(out + i, fused(left_over, product(share, all(.5f)), size));
  }
}
