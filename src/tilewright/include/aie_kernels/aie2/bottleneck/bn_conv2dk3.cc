// One line of a 3 by 3 convolution of stride 2, with zero padding and ReLU.
#include "bottleneck.h"

extern "C" void conv2dk3_stride2_i8(int8 *above, int8 *centre, int8 *below, int8 *weights,
                                    uint8 *out, int32 width, int32 in_channels, int32 out_channels,
                                    int32 kernel_width, int32 kernel_height, int32 position,
                                    int32 shift, int32 channel_offset) {
  library::layer modes;
  library::window<2>(above, centre, below, weights, out, width, in_channels, out_channels, position,
                     shift, channel_offset);
}
