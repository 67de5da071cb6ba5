// One line of a 3 by 3 filter on bytes, with the edge pixels repeated and the result saturated.
//
// The taps have 12 fractional bits. As in mlir-aie's kernel, only their upper bytes count.
#include "../common.h"

namespace library {

constexpr int filter_lanes = 32;
using pixel_run = aie::vector<uint8, filter_lanes>;

inline __aie_inline pixel_run pixels_from(const uint8 *line, int first, int width) {
  if (first >= 0 && first + filter_lanes <= width)
    return aie::load_unaligned_v<filter_lanes>(line + first);
  pixel_run run;
#pragma clang loop unroll(disable)
  for (int i = 0; i < filter_lanes; i++)
    run.set(line[std::clamp(first + i, 0, width - 1)], i);
  return run;
}

} // namespace library

extern "C" void filter2dLine(uint8 *above, uint8 *line, uint8 *below, uint8 *out, int32 width,
                             int16 *taps) {
  using namespace library;
  traced timer;
  saturating mode;
  for (int x = 0; x < width; x += filter_lanes) {
    auto sum = aie::zeros<acc32, filter_lanes>();
#pragma clang loop unroll(disable)
    for (int tap = 0; tap < 9; tap++) {
      const uint8 *row = tap < 3 ? above : tap < 6 ? line : below;
      sum = aie::mac(sum, pixels_from(row, x + tap % 3 - 1, width), int8(taps[tap] >> 8));
    }
    pixel_run result = sum.to_vector<uint8>(4);
    if (x + filter_lanes <= width)
      aie::store_v(out + x, result);
    else
      memcpy(out + x, &result, width - x);
  }
}
