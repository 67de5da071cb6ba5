// One line of a 1 by 1 convolution from int8 to int8.
#include "conv.h"

extern "C" void conv2dk1_i8(int8 *in, int8 *weights, int8 *out, int32 width, int32 in_channels,
                            int32 out_channels, int32 shift) {
  library::quantising modes(aie::rounding_mode::symmetric_inf);
  library::pointwise(in, weights, out, width, in_channels, out_channels, shift);
}
