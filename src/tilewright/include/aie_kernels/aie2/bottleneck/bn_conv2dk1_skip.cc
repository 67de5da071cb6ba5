// A bottleneck's projection with its skip connection, whole or as the second of two cores.
#include "bottleneck.h"

#define WHOLE(name, Skip)                                                                          \
  extern "C" void name(uint8 *in, int8 *weights, int8 *out, Skip *skip, int32 width,               \
                       int32 in_channels, int32 out_channels, int32 shift, int32 skip_shift) {     \
    using namespace library;                                                                       \
    layer modes;                                                                                   \
    auto make = [=](int group, auto x) __aie_inline {                                              \
      auto main =                                                                                  \
          dot_channels(line(in, width), x, in_channels, weights + group * in_channels * 8);        \
      return add_skip<int8>(main.template to_vector<int8>(shift),                                  \
                            line(skip, width).load(group, x), skip_shift);                         \
    };                                                                                             \
    line(out, width).fill_by_runs(out_channels, make, in, weights, skip);                          \
  }

WHOLE(conv2dk1_skip_ui8_ui8_i8, uint8)
WHOLE(conv2dk1_skip_ui8_i8_i8, int8)

// The weights arrive in `output_split` chunks. `group` counts within chunk `weight_index`.
#define SECOND_CORE(block)                                                                         \
  extern "C" void bn_##block##_2_conv2dk1_ui8_i8_i8_scalar_input_split_partial_width_get_new(      \
      uint8 *in, int8 *weights, int8 *out, int8 *skip, int32 width, int32 in_channels,             \
      int32 out_channels, int32 shift, int32 skip_shift, int32 input_split, int32 output_split,    \
      int32 weight_index, int32 x_start, int32 group) {                                            \
    using namespace library;                                                                       \
    int channels = in_channels / input_split;                                                      \
    int place = group + out_channels / (8 * output_split) * weight_index;                          \
    get_sums(line(in, width), weights + group * channels * 8, channels,                            \
             line(out, width).from_group(place), [=](sums main, int x) {                           \
               return add_skip<int8>(main.to_vector<int8>(shift),                                  \
                                     line(skip, width).load(place, x), skip_shift);                \
             });                                                                                   \
  }

SECOND_CORE(13)
SECOND_CORE(14)
