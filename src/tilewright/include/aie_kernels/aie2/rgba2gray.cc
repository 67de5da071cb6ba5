// The luma of each pixel, by the weights of BT.601.
#include "pixels.h"

extern "C" void rgba2grayLine(uint8 *in, uint8 *out, int32 width) {
  library::rounding nearest(aie::rounding_mode::positive_inf);
  auto luma = [](aie::vector<uint32, library::pixel_lanes> pixels) {
    constexpr int fraction_bits = 15;
    constexpr auto weight = [](double share) { return int16(share * (1 << fraction_bits) + .5); };
    library::colours c(pixels);
    auto sum = aie::mac(aie::mac(aie::mul(c.red, weight(.299)), c.green, weight(.587)), c.blue,
                        weight(.114));
    return sum.to_vector<uint8>(fraction_bits);
  };
  library::transform<library::pixel_lanes>(width, out, luma, (uint32 *)in);
}

TILE_OF_LINES(rgba2gray)
