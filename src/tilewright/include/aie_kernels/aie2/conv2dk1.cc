// One line of a 1 by 1 convolution with ReLU. -DINT8_ACT makes the input signed.
#include "conv.h"

extern "C" void BY_ACTIVATION(conv2dk1)(library::activation *in, int8 *weights, uint8 *out,
                                        int32 width, int32 in_channels, int32 out_channels,
                                        int32 shift) {
  library::quantising modes(aie::rounding_mode::positive_inf);
  library::pointwise(in, weights, out, width, in_channels, out_channels, shift);
}
