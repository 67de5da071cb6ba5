// The bitwise AND of two lines of elements of BIT_WIDTH bits.
#include "../transform.h"

using library::sized;

extern "C" {

void bitwiseANDLine(sized *a, sized *b, sized *__restrict out, int32 width) {
  library::transform<64 / sizeof(sized)>(
      width, out, [](auto x, auto y) { return aie::bit_and(x, y); }, a, b);
}

void bitwiseANDTile(sized *a, sized *b, sized *out, int32 height, int32 width) {
  bitwiseANDLine(a, b, out, height * width);
}
}
