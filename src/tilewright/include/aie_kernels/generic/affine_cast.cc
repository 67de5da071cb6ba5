// in * gain + offset for each column of a matrix of floats, to the nearest bfloat16. The weights
// are all gains, and then all offsets.
#include "../floats.h"

extern "C" void affine_cast_f32_bf16(float *in, float *weights, bfloat16 *out, int32_t rows,
                                     int32_t columns) {
  using namespace library;
  rounding nearest(aie::rounding_mode::conv_even);
  traced timer;
  for (int column = 0; column < columns; column += float_lanes) {
    floats gain = aie::load_v<float_lanes>(weights + column);
    float_sums offset(aie::load_v<float_lanes>(weights + columns + column));
    for (int row = 0, at = column; row < rows; row++, at += columns)
      aie::store_v(out + at,
                   aie::mac(offset, aie::load_v<float_lanes>(in + at), gain).to_vector<bfloat16>());
  }
}
