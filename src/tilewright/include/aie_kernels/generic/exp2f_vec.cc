// 2 to the power of each float, or of EXP2F_VEC_MIN_X if that is greater.
#include "../floats.h"

extern "C" void exp2f_vec_f32(float *in, float *out, int32_t count) {
  using namespace library;
  traced timer;
  for (int i = 0; i < count; i += float_lanes)
    aie::store_v(out + i,
                 power_of_two(aie::max(aie::load_v<float_lanes>(in + i), all(EXP2F_VEC_MIN_X))));
}
