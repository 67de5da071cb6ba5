// Copies elements of BIT_WIDTH bits.
#include "../transform.h"

using library::sized;

extern "C" {

void passThroughLine(sized *in, sized *__restrict out, int32 width) {
  library::transform<64 / sizeof(sized)>(width, out, [](auto v) { return v; }, in);
}

void passThroughTile(sized *in, sized *out, int32 height, int32 width) {
  passThroughLine(in, out, height * width);
}
}
