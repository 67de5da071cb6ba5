// OpenCV's threshold, on elements of BIT_WIDTH bits.
#include "../transform.h"

using library::sized;

namespace library {
enum threshold_kind { binary, binary_inverted, truncate, to_zero, to_zero_inverted };
}

extern "C" {

void thresholdLine(sized *in, sized *out, int32 width, sized threshold, sized maximum, uint8 kind) {
  using namespace library;
  constexpr unsigned lanes = 64 / sizeof(sized);
  auto constant = [](sized value) { return aie::broadcast<sized, lanes>(value); };
  auto apply = [=](auto v) {
    auto below = kind == binary_inverted             ? constant(maximum)
                 : kind == binary || kind == to_zero ? constant(0)
                                                     : v;
    auto above = kind == binary    ? constant(maximum)
                 : kind == to_zero ? v
                                   : constant(kind == library::truncate ? threshold : 0);
    return aie::select(below, above, aie::gt(v, threshold));
  };
  transform<lanes>(width, out, apply, in);
}

void thresholdTile(sized *in, sized *out, int32 height, int32 width, sized threshold, sized maximum,
                   uint8 kind) {
  thresholdLine(in, out, height * width, threshold, maximum, kind);
}
}
