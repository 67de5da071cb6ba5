// One line of a depthwise 3 by 3 convolution, with zero padding and ReLU.
// The weights are [group][ky][kx][8].
#include "bottleneck.h"

namespace library {

// Makes `channels` channels, from the input's group `first_group` on.
template <int Stride>
void depthwise(uint8 *above, uint8 *centre, uint8 *below, int8 *weights, uint8 *out, int width,
               int channels, int position, int shift, int first_group = 0) {
  line(out, width / Stride).fill(channels, [=](int out_group, int x) {
    int group = first_group + out_group;
    sums total = aie::zeros<acc32, 32>();
    each_tap(above, centre, below, width, position, x * Stride,
             [&](line<uint8> row, int tap, int first) {
               uint32 words[2];
               memcpy(words, weights + (group * 9 + tap) * 8, sizeof words);
               auto pairs = aie::interleave_zip(aie::broadcast<uint32, 8>(words[0]),
                                                aie::broadcast<uint32, 8>(words[1]), 1);
               total = aie::mac(total, row.load(group, first, Stride), pairs.first.cast_to<int8>());
             });
    return total.to_vector<uint8>(shift);
  });
}

} // namespace library

#define PARAMETERS                                                                                 \
  int32 width, int32 in_channels, int32 out_channels, int32 kernel_width, int32 kernel_height,     \
      int32 position, int32 shift, int32 channel_offset

#define WHOLE(stride)                                                                              \
  extern "C" void conv2dk3_dw_stride##stride##_relu_ui8_ui8(                                       \
      uint8 *above, uint8 *centre, uint8 *below, int8 *weights, uint8 *out, PARAMETERS) {          \
    library::layer modes;                                                                          \
    library::depthwise<stride>(above, centre, below, weights, out, width, out_channels, position,  \
                               shift);                                                             \
  }

WHOLE(1)
WHOLE(2)

#define IN_HALVES(block)                                                                           \
  extern "C" void bn##block##_conv2dk3_ui8_out_split(uint8 *above, uint8 *centre, uint8 *below,    \
                                                     int8 *weights, uint8 *first, uint8 *second,   \
                                                     PARAMETERS) {                                 \
    library::layer modes;                                                                          \
    int half = out_channels / 2;                                                                   \
    library::depthwise<1>(above, centre, below, weights, first, width, half, position, shift);     \
    library::depthwise<1>(above, centre, below, weights, second, width, half, position, shift,     \
                          half / 8);                                                               \
  }

IN_HALVES(13)
IN_HALVES(14)
