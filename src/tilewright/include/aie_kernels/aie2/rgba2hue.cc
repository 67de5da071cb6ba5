// The hue of each pixel, with 256 for the whole circle: red is 0, green 85 and blue 170.
#include "pixels.h"

namespace library {

// In half steps, a sixth of the circle is 85. The two architectures round as mlir-aie's do.
inline int hue(int red, int green, int blue) {
  int most = std::max({red, green, blue}), range = most - std::min({red, green, blue});
  if (!range)
    return 0;
  bool is_green = most == green && (__AIE_ARCH__ == 20 || most != red),
       is_red = most == red && !is_green;
  int centre = is_red ? 0 : is_green ? 170 : 340;
  int lean = is_red ? green - blue : is_green ? blue - red : red - green;
  if (__AIE_ARCH__ == 20)
    return ((centre + 1) * 512 + lean * (85 * 512 / range)) >> 10;
  return (centre + 1 + 85 * lean / range) >> 1;
}

} // namespace library

extern "C" void rgba2hueLine(uint8 *in, uint8 *out, int32 width) {
  auto of_pixel = [](uint32 pixel) {
    return library::hue(pixel & 255, pixel >> 8 & 255, pixel >> 16 & 255);
  };
  library::transform_scalar(width, out, of_pixel, (uint32 *)in);
}

TILE_OF_LINES(rgba2hue)
