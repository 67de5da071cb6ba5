// One line of a 3 by 3 convolution with zero padding and ReLU. -DINT8_ACT makes the input signed.
// It makes the `out_channels` channels whose weights start at `channel_offset`.
#include "conv.h"

using library::activation;

extern "C" void BY_ACTIVATION(conv2dk3)(activation *above, activation *centre, activation *below,
                                        int8 *weights, uint8 *out, int32 width, int32 in_channels,
                                        int32 out_channels, int32 kernel_width, int32 kernel_height,
                                        int32 position, int32 shift, int32 channel_offset) {
  library::quantising modes(aie::rounding_mode::positive_inf);
  library::window<1>(above, centre, below, weights, out, width, in_channels, out_channels, position,
                     shift, channel_offset);
}
