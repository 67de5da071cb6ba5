// (a * alpha + b * beta + gamma) / 2^14, saturated, on elements of BIT_WIDTH bits.
//
// As in mlir-aie's kernel, gamma is on the scale of the products, and the core's rounding applies.
#include "../transform.h"

using library::sized;

extern "C" {

void addWeightedLine(sized *a, sized *b, sized *out, int32 width, int16 alpha, int16 beta,
                     sized gamma) {
  library::saturating mode;
  auto blend = [=](auto x, auto y) {
    return aie::add(aie::mac(aie::mul(x, alpha), y, beta), gamma).template to_vector<sized>(14);
  };
  library::transform<16>(width, out, blend, a, b);
}

void addWeightedTile(sized *a, sized *b, sized *out, int32 height, int32 width, int16 alpha,
                     int16 beta, sized gamma) {
  addWeightedLine(a, b, out, height * width, alpha, beta, gamma);
}
}
