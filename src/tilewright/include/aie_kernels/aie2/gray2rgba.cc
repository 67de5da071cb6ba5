// Makes an opaque grey pixel of each byte.
#include "pixels.h"

extern "C" void gray2rgbaLine(uint8 *in, uint8 *__restrict out, int32 width) {
  auto spread = [](library::channel grey) {
    auto red_green = aie::concat(aie::interleave_zip(grey, grey, 1));
    auto blue_alpha =
        aie::concat(aie::interleave_zip(grey, aie::broadcast<uint8, library::pixel_lanes>(255), 1));
    return aie::concat(aie::interleave_zip(red_green, blue_alpha, 2)).cast_to<uint32>();
  };
  library::transform<library::pixel_lanes>(width, (uint32 *)out, spread, in);
}

TILE_OF_LINES(gray2rgba)
