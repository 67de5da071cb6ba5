// The kernels of a feed-forward block. Matrices are row-major, and sums are kept in float.
#include <aie_api/aie.hpp>

constexpr int TOKENS = 8, WIDTH = 32;
using row_sums = aie::accum<accfloat, WIDTH>;

// One row of x times the WIDTH by WIDTH matrix w, added to `sums`.
static row_sums times(const bfloat16 *x, const bfloat16 *w, row_sums sums) {
  for (int k = 0; k < WIDTH; k++) {
    const auto weights = aie::load_v<WIDTH>(w + k * WIDTH);
    sums = aie::mac(sums, weights, x[k]);
  }
  return sums;
}

// hidden = relu(x w) squared
extern "C" void expand(const bfloat16 *x, const bfloat16 *w, bfloat16 *hidden) {
  aie::set_rounding(aie::rounding_mode::conv_even);
  for (int token = 0; token < TOKENS; token++) {
    const row_sums sums = times(x + token * WIDTH, w, aie::zeros<accfloat, WIDTH>());
    const auto active = aie::max(sums.to_vector<bfloat16>(), aie::zeros<bfloat16, WIDTH>());
    const auto squared = aie::mul(active, active);
    aie::store_v(hidden + token * WIDTH, squared.to_vector<bfloat16>());
  }
}

// total = 0
extern "C" void clear(float *total) {
  for (int i = 0; i < TOKENS * WIDTH; i += 16) aie::store_v(total + i, aie::zeros<float, 16>());
}

// total += hidden w
extern "C" void contract(const bfloat16 *hidden, const bfloat16 *w, float *total) {
  for (int token = 0; token < TOKENS; token++) {
    const row_sums before(aie::load_v<WIDTH>(total + token * WIDTH));
    const row_sums after = times(hidden + token * WIDTH, w, before);
    aie::store_v(total + token * WIDTH, after.to_vector<float>());
  }
}

// y = the sum of the `count` matrices in `shares`
extern "C" void gather(const float *shares, bfloat16 *y, int count) {
  aie::set_rounding(aie::rounding_mode::conv_even);
  for (int i = 0; i < TOKENS * WIDTH; i += WIDTH) {
    row_sums sums = aie::zeros<accfloat, WIDTH>();
    for (int n = 0; n < count; n++)
      sums = aie::add(sums, aie::load_v<WIDTH>(shares + n * TOKENS * WIDTH + i));
    aie::store_v(y + i, sums.to_vector<bfloat16>());
  }
}
