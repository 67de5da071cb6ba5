// One line of a 3 by 3 filter on bytes, with the edge pixels repeated and the result saturated.
//
// The taps have 12 fractional bits. As in mlir-aie's kernel, only their upper bytes count.
#include "../common.h"

namespace library {

constexpr int filter_lanes = 32;
using pixel_run = aie::vector<uint8, filter_lanes>;

// Adds a line's three taps. `before` and `after` are the pixels on either side of the run.
inline __aie_inline auto add_taps(aie::accum<acc32, filter_lanes> sum, pixel_run run, uint8 before,
                                  uint8 after, const int16 *taps) {
  auto beside = [](uint8 pixel) { return aie::broadcast<uint8, filter_lanes>(pixel); };
  sum = aie::mac(sum, aie::shuffle_up_fill(run, beside(before), 1), int8(taps[0] >> 8));
  sum = aie::mac(sum, run, int8(taps[1] >> 8));
  return aie::mac(sum, aie::shuffle_down_fill(run, beside(after), 1), int8(taps[2] >> 8));
}

// The pixels from `first` to the end of the line, and then its last one again.
inline pixel_run last_pixels(const uint8 *line, int first, int width) {
  pixel_run run = aie::broadcast<uint8, filter_lanes>(line[width - 1]);
  memcpy(&run, line + first, width - first);
  return run;
}

} // namespace library

extern "C" void filter2dLine(uint8 *above, uint8 *line, uint8 *below, uint8 *out, int32 width,
                             int16 *taps) {
  using namespace library;
  traced timer;
  saturating mode;
  const uint8 *rows[] = {above, line, below};
  auto filtered = [&](int x, auto load) __aie_inline {
    auto sum = aie::zeros<acc32, filter_lanes>();
    int before = std::max(x - 1, 0), after = std::min(x + filter_lanes, width - 1);
    aie::unroll_times<3>([&](auto row) __aie_inline {
      sum = add_taps(sum, load(rows[row]), rows[row][before], rows[row][after], taps + 3 * row);
    });
    return sum.to_vector<uint8>(4);
  };
  int x = 0;
  for (; x + filter_lanes <= width; x += filter_lanes)
    aie::store_v(out + x, filtered(x, [=](const uint8 *row) __aie_inline {
                   return aie::load_unaligned_v<filter_lanes>(row + x);
                 }));
  if (x < width) {
    pixel_run rest = filtered(x, [=](const uint8 *row) { return last_pixels(row, x, width); });
    memcpy(out + x, &rest, width - x);
  }
}
