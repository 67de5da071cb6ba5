// Gives a row a mean of 0 and a variance of 1.
#include "norm.h"

extern "C" {

// As in mlir-aie's kernel, the variance comes from the raw moments, and cancels if it is small.
void layer_norm_eps(bfloat16 *in, bfloat16 *out, int32_t count, float epsilon) {
  float mean = library::mean(in, count), square = library::spread(in, count, bfloat16(0));
  library::normalize(in, out, count, bfloat16(mean), square - mean * mean, epsilon);
}

void layer_norm(bfloat16 *in, bfloat16 *out, int32_t count) {
  layer_norm_eps(in, out, count, library::norm_epsilon);
}

void layer_norm_f32(float *in, float *out, int32_t count) {
  float mean = library::mean(in, count);
  library::normalize(in, out, count, mean, library::spread(in, count, mean));
}

void layer_norm_affine_cast(float *in, float *weights, bfloat16 *out, int32_t count) {
  using namespace library;
  using row = aie::vector<float, row_lanes>;
  rounding nearest(aie::rounding_mode::conv_even);
  float centre = mean(in, count), factor = aie::invsqrt(spread(in, count, centre) + norm_epsilon);
  auto affine = [=](row x, row gain, row offset) {
    return aie::add(aie::mul(row(aie::mul(row(aie::sub(x, centre)), factor)), gain), offset);
  };
  transform<row_lanes>(count, out, affine, in, weights, weights + count);
}
}
