// The softmax of `count` bfloat16, which is a multiple of 16 on npu1, and of 32 on npu2.
//
// As in mlir-aie's kernels, only npu2's subtracts the greatest element first.
#include "activation.h"

extern "C" void softmax_bf16(bfloat16 *in, bfloat16 *out, int32 count) {
  using namespace library;
  constexpr int lanes = activation_lanes;
  traced timer;
#if __AIE_ARCH__ == 20
  count -= count % 16;
  auto weight = [](halves x) { return exponential(x); };
#else
  count -= count % 32;
  halves greatest = aie::broadcast<bfloat16, lanes>(-32768.f);
  for (int i = 0; i < count; i += lanes)
    greatest = aie::max(greatest, halves(in_octaves(aie::load_v<lanes>(in + i))));
  auto weight = [top = aie::broadcast<bfloat16, lanes>(aie::reduce_max(greatest))](halves x) {
    return power_of_two(aie::sub(in_octaves(x), top));
  };
#endif
  exact sums = aie::zeros<accfloat, lanes>();
  for (int i = 0; i < count; i += lanes) {
    halves weights = weight(aie::load_v<lanes>(in + i));
    aie::store_v(out + i, weights);
    sums = aie::add(sums, weights);
  }
  bfloat16 share = aie::inv(aie::reduce_add(sums.to_vector<float>()));
  for (int i = 0; i < count; i += lanes)
    aie::store_v(out + i, times(aie::load_v<lanes>(out + i), share));
}
