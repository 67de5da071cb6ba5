// Embeds square tiles of RGBA pixels, whose side is `kernel_width`.
//
// The input is [tile / 8][pixel / 2][tile % 8][8 bytes], the weights are
// [out / 8][pixel / 2][8 bytes][out % 8], and the output is [out / 8][tile][out % 8]. So for each
// eight tiles this is a 1 by 1 convolution over a line of width 8.
#include "../aie2/conv.h"

extern "C" void conv2dk14_i8(uint8 *in, int8 *weights, int8 *out, int32 width, int32 in_channels,
                             int32 out_channels, int32 kernel_width, int32 shift) {
  using namespace library;
  quantising modes(aie::rounding_mode::symmetric_inf);
  int bytes = 4 * kernel_width * kernel_width;
  line(out, width / kernel_width / 8 * 8).fill(out_channels, [=](int group, int tile) {
    line eight(in + tile / 8 * 8 * bytes, 8);
    return dot_channels(eight, tile % 8, bytes, weights + group * bytes * 8).to_vector<int8>(shift);
  });
}
