// What the layers of a MobileNet bottleneck share. All of them round ties to even.
//
// Where two cores share a layer, each has a share of the input channels. The first sends the
// second its sums over the cascade, one pixel of one output group at a time.
#pragma once
#include "../conv.h"

namespace library {

struct layer : quantising {
  layer() : quantising(aie::rounding_mode::conv_even) {}
};

template <class T> void put_sums(T *in, int8 *weights, int width, int channels, int group) {
  layer modes;
  for (int x = 0; x < width; x += patch_pixels) {
    auto own = dot_channels(line(in, width), x, channels, weights + group * channels * 8)
                   .template to_vector<int32>();
    for (int i = 0; i < std::min(patch_pixels, width - x); i++)
      put_mcd(own.template extract<8>(i).template grow<16>().to_native());
  }
}

// Stores `finish(sums, x)` along one output group, whose sums start from the cascade's.
template <class In, class Out, class Finish>
void get_sums(line<In> in, const int8 *weights, int channels, line<Out> out, Finish finish) {
  layer modes;
  out.fill(8, [=](int, int x) {
    patch<int32> received = aie::zeros<int32, 32>();
    for (int i = 0; i < std::min(patch_pixels, in.width - x); i++)
      received.insert(i, aie::vector<int32, 16>(get_scd_v16int32()).extract<8>(0));
    return finish(dot_channels(in, x, channels, weights, sums(received)), x);
  });
}

} // namespace library
