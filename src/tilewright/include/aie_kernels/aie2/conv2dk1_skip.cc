// One line of a 1 by 1 convolution plus a skip line, with ReLU. -DINT8_ACT makes the skip signed.
#include "conv.h"

extern "C" void BY_ACTIVATION(conv2dk1_skip)(uint8 *first, uint8 *second, int8 *weights, uint8 *out,
                                             library::activation *skip, int32 width,
                                             int32 in_channels, int32 out_channels, int32 shift,
                                             int32 skip_shift) {
  using namespace library;
  quantising modes(aie::rounding_mode::positive_inf);
  auto make = [=](int group, auto x) __aie_inline {
    auto main = dot_halves(first, second, width, x, in_channels, weights + group * in_channels * 8);
    return add_skip<uint8>(main.template to_vector<int8>(shift), line(skip, width).load(group, x),
                           skip_shift);
  };
  line(out, width).fill_by_runs(out_channels, make, first, second, weights, skip);
}
