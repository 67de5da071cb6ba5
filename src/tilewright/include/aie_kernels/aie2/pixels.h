// RGBA pixels, each taken as one little-endian word.
#pragma once
#include "../transform.h"

namespace library {

constexpr unsigned pixel_lanes = 32;
using channel = aie::vector<uint8, pixel_lanes>;

struct colours {
  __aie_inline explicit colours(aie::vector<uint32, pixel_lanes> pixels) {
    auto bytes = pixels.cast_to<uint8>();
    auto red_blue = aie::filter_even(bytes);
    red = aie::filter_even(red_blue);
    blue = aie::filter_odd(red_blue);
    green = aie::filter_even(aie::filter_odd(bytes));
  }

  channel red, green, blue;
};

} // namespace library

#define TILE_OF_LINES(name)                                                                        \
  extern "C" void name##Tile(uint8 *in, uint8 *out, int32 height, int32 width) {                   \
    name##Line(in, out, height * width);                                                           \
  }
