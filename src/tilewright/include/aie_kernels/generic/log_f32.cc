// Logarithms of `count` floats, each rounded once to bfloat16.
#include "../floats.h"

using namespace library;

namespace {

// Of a positive, normal float: that of a power of two, plus that of the factor nearest to 1.
inline __aie_inline floats logarithm(floats x) {
  // log(1 + f) / f, interpolated at Chebyshev's nodes.
  static constexpr float fit[] = {.0853331313f, -.142692581f, .149774015f,
                                  -.165779933f, .199559331f,  -.25001353f,
                                  .333341926f,  -.49999997f,  1};
  constexpr int32 least = __builtin_bit_cast(int32, float(M_SQRT1_2));
  constexpr float whole = 0x1.8p23f; // Its low bits count in ones.
  auto power = aie::downshift(aie::sub(x.cast_to<int32>(), least), 23);
  floats factor = aie::sub(x.cast_to<int32>(), aie::upshift(power, 23)).cast_to<float>();
  floats shifted = aie::add(power, __builtin_bit_cast(int32, whole)).cast_to<float>();
  floats f = aie::sub(factor, all(1));
  return fused(aie::sub(shifted, all(whole)), all(M_LN2), product(f, polynomial(f, fit)));
}

inline __attribute__((noinline)) v16float decades_of(v16float x) {
  return product(logarithm(x), all(M_LOG10E));
}

} // namespace

extern "C" void log_f32_bf16(float *in, bfloat16 *out, int32_t count, float offset) {
  rounding nearest(aie::rounding_mode::conv_even);
  traced timer;
  for (int i = 0; i < count; i += float_lanes) {
    floats x = aie::add(aie::load_v<float_lanes>(in + i), all(offset));
    aie::store_v(out + i, float_sums(logarithm(x)).to_vector<bfloat16>());
  }
}

// (log10(x) + shift) * scale, with x raised to `least`, and to within `decades` of `peak[0]`.
extern "C" void log10_clamp_f32_bf16(float *in, float *peak, bfloat16 *out, int32_t count,
                                     float least, float decades, float shift, float scale) {
  rounding nearest(aie::rounding_mode::conv_even);
  traced timer;
  floats lowest = aie::sub(floats(decades_of(aie::max(all(*peak), all(least)))), all(decades));
  for (int i = 0; i < count; i += float_lanes) {
    floats level = decades_of(aie::max(aie::load_v<float_lanes>(in + i), all(least)));
    float_sums scaled = aie::mul(aie::add(aie::max(level, lowest), all(shift)), all(scale));
    aie::store_v(out + i, scaled.to_vector<bfloat16>());
  }
}
