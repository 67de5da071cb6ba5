// The softmax of `count` bfloat16.
#include "activation.h"

extern "C" void softmax_bf16(bfloat16 *in, bfloat16 *out, int32 count) {
  using namespace library;
  constexpr int lanes = activation_lanes;
  constexpr float lowest = -INFINITY;
  auto run_at = [=](int first) {
    if (first + lanes <= count)
      return widen(aie::load_v<lanes>(in + first));
    floats padded = aie::broadcast<float, lanes>(lowest);
    for (int i = first; i < count; i++)
      padded.set(in[i], i - first);
    return padded;
  };
  traced timer;
  rounding nearest(aie::rounding_mode::conv_even);
  floats greatest = aie::broadcast<float, lanes>(lowest), sums = aie::zeros<float, lanes>();
  for (int i = 0; i < count; i += lanes)
    greatest = aie::max(greatest, run_at(i));
  auto weight = [top = aie::reduce_max(greatest)](floats x) {
    return exponential(aie::sub(x, top));
  };
  for (int i = 0; i < count; i += lanes)
    sums = aie::add(sums, weight(run_at(i)));
  float share = aie::inv(aie::reduce_add(sums));
  for (int i = 0; i < count; i += lanes) {
    auto result = aie::mul(weight(run_at(i)), share).to_vector<bfloat16>();
    if (i + lanes <= count)
      aie::store_v(out + i, result);
    else
      memcpy(out + i, &result, (count - i) * sizeof(bfloat16));
  }
}
