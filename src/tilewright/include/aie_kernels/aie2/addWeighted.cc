// (a * alpha + b * beta + gamma) / 2^14, saturated, on elements of BIT_WIDTH bits.
//
// As in mlir-aie's kernel, gamma is on the scale of the products, and the core's rounding applies.
#include "../transform.h"

using library::sized;

extern "C" {

void addWeightedLine(sized *a, sized *b, sized *out, int32 width, int16 alpha, int16 beta,
                     sized gamma) {
  constexpr unsigned lanes = BIT_WIDTH == 8 ? 32 : 16;
  library::saturating mode;
  auto blend = [=](auto x, auto y) {
    aie::vector<int16, 16> weights(alpha, beta);
    aie::accum<acc32, lanes> start(aie::broadcast<sized, lanes>(gamma));
    return aie::accumulate<lanes>(start, weights, 0, x, y).template to_vector<sized>(14);
  };
  library::transform<lanes>(width, out, blend, a, b);
}

void addWeightedTile(sized *a, sized *b, sized *out, int32 height, int32 width, int16 alpha,
                     int16 beta, sized gamma) {
  addWeightedLine(a, b, out, height * width, alpha, beta, gamma);
}
}
