// As conv2dk1_skip.cc, but the skip line has a 1 by 1 convolution too, whose weights come last.
#include "conv.h"

extern "C" void BY_ACTIVATION(conv2dk1_skip_init)(uint8 *first, uint8 *second, int8 *weights,
                                                  uint8 *out, library::activation *skip,
                                                  int32 width, int32 in_channels,
                                                  int32 out_channels, int32 skip_channels,
                                                  int32 shift, int32 sum_shift, int32 skip_shift) {
  using namespace library;
  quantising modes(aie::rounding_mode::positive_inf);
  const int8 *skip_weights = weights + in_channels * out_channels;
  auto make = [=](int group, auto x) __aie_inline {
    auto main = dot_halves(first, second, width, x, in_channels, weights + group * in_channels * 8)
                    .template to_vector<int8>(shift);
    auto side =
        dot_channels(line(skip, width), x, skip_channels, skip_weights + group * skip_channels * 8);
    return add_skip<uint8>(main, side.template to_vector<int8>(skip_shift), sum_shift);
  };
  line(out, width).fill_by_runs(out_channels, make, first, second, weights, skip, skip_weights);
}
