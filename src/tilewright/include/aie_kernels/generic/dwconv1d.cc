// Depthwise convolutions of bfloat16 along one axis, summed as floats and rounded once.
#include "../common.h"

using sums = aie::accum<accfloat, 16>;

#ifdef TAPS
// One channel over time. The weights are TAPS taps and a bias, which counts if HAS_BIAS.
extern "C" void dwconv1d_channels_first_bf16(bfloat16 *in, bfloat16 *weights, bfloat16 *out,
                                             int32_t count) {
  library::traced timer;
  sums start(aie::broadcast<bfloat16, 16>(HAS_BIAS ? weights[TAPS] : bfloat16(0)));
  for (int i = 0; i < count; i += 16) {
    auto window = aie::concat(aie::load_v<16>(in + i), aie::load_v<16>(in + i + 16));
    sums total = start;
#pragma clang loop unroll(full)
    for (int tap = 0; tap < TAPS; tap++)
      total = aie::mac(total, aie::shuffle_down_rotate(window, tap).extract<16>(0), weights[tap]);
    aie::store_v(out + i, total.to_vector<bfloat16>());
  }
}
#else
// One moment of CHANNELS channels, from five planes of weights and five of inputs.
extern "C" void dwconv1d_channels_last_k5_bf16(bfloat16 *w0, bfloat16 *w1, bfloat16 *w2,
                                               bfloat16 *w3, bfloat16 *w4, bfloat16 *x0,
                                               bfloat16 *x1, bfloat16 *x2, bfloat16 *x3,
                                               bfloat16 *x4, bfloat16 *out, float *low,
                                               float *high) {
  library::traced timer;
  auto limit = [](float x) { return sums(aie::broadcast<float, 16>(x)).to_vector<bfloat16>(); };
  auto least = limit(*low), most = limit(*high);
  for (int i = 0; i < CHANNELS; i += 16) {
    sums total = aie::mul(aie::load_v<16>(w0 + i), aie::load_v<16>(x0 + i));
    auto add = [&](bfloat16 *w, bfloat16 *x) __aie_inline {
      total = aie::mac(total, aie::load_v<16>(w + i), aie::load_v<16>(x + i));
    };
    add(w1, x1), add(w2, x2), add(w3, x3), add(w4, x4);
    auto result = total.to_vector<bfloat16>();
    aie::store_v(out + i, CLAMPS ? aie::min(aie::max(result, least), most) : result);
  }
}
#endif
