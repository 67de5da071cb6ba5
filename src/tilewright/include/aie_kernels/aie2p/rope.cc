// Rotates each pair of a row by its own angle, given as a cosine and then a sine.
#include "../transform.h"

extern "C" void rope(bfloat16 *in, bfloat16 *angles, bfloat16 *out, int32_t count) {
  using half = aie::vector<bfloat16, 8>;
  // Each product is rounded before the sum, as in mlir-aie's kernel.
  auto times = [](half a, half b) -> half { return aie::mul(a, b); };
  auto rotate = [=](auto pairs, auto turns) {
    half x = aie::filter_even(pairs, 1), y = aie::filter_odd(pairs, 1);
    half c = aie::filter_even(turns, 1), s = aie::filter_odd(turns, 1);
    half across = aie::sub(times(x, c), times(y, s)), up = aie::add(times(x, s), times(y, c));
    auto zipped = aie::interleave_zip(across, up, 1);
    return aie::concat(zipped.first, zipped.second);
  };
  library::transform<16>(count, out, rotate, in, angles);
}

// Here an element's partner is half a row further on.
extern "C" void rope_two_halves(bfloat16 *in, bfloat16 *angles, bfloat16 *out, int32_t count) {
  using part = aie::vector<bfloat16, 16>;
  auto times = [](part a, part b) -> part { return aie::mul(a, b); };
  library::traced timer;
  for (int i = 0, half = count / 2; i < half; i += 16) {
    auto turns = aie::load_v<32>(angles + 2 * i);
    part x = aie::load_v<16>(in + i), y = aie::load_v<16>(in + half + i);
    part c = aie::filter_even(turns, 1), s = aie::filter_odd(turns, 1);
    aie::store_v(out + i, aie::sub(times(x, c), times(y, s)));
    aie::store_v(out + half + i, aie::add(times(x, s), times(y, c)));
  }
}
