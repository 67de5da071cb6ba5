// The 1 by 1 layers with ReLU: a bottleneck's expansion, the pooling layer and the classifier.
#include "bottleneck.h"

using library::line;
using library::sums;

extern "C" void conv2dk1_relu_i8_ui8(int8 *in, int8 *weights, uint8 *out, int32 width,
                                     int32 in_channels, int32 out_channels, int32 shift) {
  library::layer modes;
  library::pointwise(in, weights, out, width, in_channels, out_channels, shift);
}

// The input holds all channels, of which the second share is this core's. The weights arrive in
// `output_split` chunks, and `group` counts within chunk `weight_index`.
#define SECOND_CORE(block)                                                                         \
  extern "C" void bn##block##_1_conv2dk1_i8_ui8_partial_width_get_new(                             \
      int8 *in, int8 *weights, uint8 *out, int32 width, int32 in_channels, int32 out_channels,     \
      int32 shift, int32 input_split, int32 output_split, int32 weight_index, int32 x_start,       \
      int32 group) {                                                                               \
    int channels = in_channels / input_split;                                                      \
    int place = group + out_channels / (8 * output_split) * weight_index;                          \
    library::get_sums(line(in, width).from_group(channels / 8), weights + group * channels * 8,    \
                      channels, line(out, width).from_group(place),                                \
                      [=](sums total, int) { return total.to_vector<uint8>(shift); });             \
  }

SECOND_CORE(13)
SECOND_CORE(14)

// To nearest. As in mlir-aie's kernel, anything from .5 to just under .6 counts as a tie.
static int average(int total, int count) {
  int whole = total / count, tenths = total % count * 10 / count;
  return whole + (tenths == 5 ? whole % 2 : tenths > 5);
}

// Adds line `y` of a square image to the totals in `out`, which the last line turns into averages.
extern "C" void conv2dk1_xy_pool_fused_relu_large_padded_i8_ui8(
    int8 *in, int8 *weights, uint16 *out, int32 width, int32 in_channels, int32 out_channels,
    int32 padded_channels, int32 shift, int32 y, int32 output_split, int32 weight_index) {
  library::layer modes;
  int groups = out_channels / output_split / 8;
  for (int group = 0; group < groups; group++) {
    auto totals = aie::zeros<acc32, 32>();
    for (int x = 0; x < width; x += library::patch_pixels) {
      sums products =
          library::dot_channels(line(in, width), x, in_channels, weights + group * in_channels * 8);
      totals = aie::add(totals, products.to_vector<uint8>(shift));
    }
    const auto lanes = totals.to_vector<int32>();
    uint16 *own = out + (groups * weight_index + group) * 8;
    for (int i = 0; i < 8; i++) {
      int total = (y ? own[i] : 0) + lanes[i] + lanes[i + 8] + lanes[i + 16] + lanes[i + 24];
      own[i] = y == width - 1 ? average(total, width * width) : total;
    }
  }
  for (int channel = out_channels; channel < padded_channels; channel++)
    out[channel] = 0;
}

// Each output group has weights for `padded_channels` inputs, of which `in_channels` are used.
extern "C" void post_L2_conv2dk1_relu_i16_ui16_pad(uint16 *in, int8 *weights, uint16 *out,
                                                   int32 width, int32 in_channels,
                                                   int32 padded_channels, int32 out_channels,
                                                   int32 shift) {
  library::layer modes;
  line(out, width).fill(out_channels, [=](int group, int x) {
    sums total = library::dot_channels(line(in, width), x, in_channels,
                                       weights + group * padded_channels * 8);
    return total.to_vector<uint8>(shift).unpack();
  });
}
