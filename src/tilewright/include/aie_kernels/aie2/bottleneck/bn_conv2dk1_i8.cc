// A bottleneck's projection, and the first core of each layer that two cores share.
#include "bottleneck.h"

extern "C" void conv2dk1_ui8_i8(uint8 *in, int8 *weights, int8 *out, int32 width, int32 in_channels,
                                int32 out_channels, int32 shift) {
  library::layer modes;
  library::pointwise(in, weights, out, width, in_channels, out_channels, shift);
}

#define FIRST_CORE(name, T)                                                                        \
  extern "C" void name(T *in, int8 *weights, int32 width, int32 in_channels, int32 out_channels,   \
                       int32 input_split, int32 weight_index, int32 x_start, int32 group) {        \
    library::put_sums(in, weights, width, in_channels / input_split, group);                       \
  }

FIRST_CORE(bn13_1_conv2dk1_i8_ui8_partial_width_put_new, int8)
FIRST_CORE(bn14_1_conv2dk1_i8_ui8_partial_width_put_new, int8)
FIRST_CORE(bn13_1_conv2dk1_ui8_ui8_input_split_partial_width_put_new, uint8)
FIRST_CORE(bn14_1_conv2dk1_ui8_ui8_input_split_partial_width_put_new, uint8)
