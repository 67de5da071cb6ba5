// Cuts each float into three bfloat16 that add up to it, and writes six planes of `count`: the
// high, middle, high, low, middle and high parts.
#include "../floats.h"

extern "C" void limbs_f32(float *__restrict in, bfloat16 *__restrict out, int32_t count) {
  using namespace library;
  rounding nearest(aie::rounding_mode::conv_even);
  traced timer;
  for (int i = 0; i < count; i += float_lanes) {
    float_sums rest(aie::load_v<float_lanes>(in + i));
    auto high = rest.to_vector<bfloat16>();
    rest = aie::sub(rest, high);
    auto middle = rest.to_vector<bfloat16>();
    auto low = aie::sub(rest, middle).to_vector<bfloat16>();
    auto planes = [to = out + i, count](auto... limbs)
                      __aie_inline mutable { ((aie::store_v(to, limbs), to += count), ...); };
    planes(high, middle, high, low, middle, high);
  }
}
