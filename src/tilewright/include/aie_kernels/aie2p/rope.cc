// Rotates each pair of a row by its own angle, given as a cosine and then a sine.
#include "../common.h"

namespace library {

using part = aie::vector<bfloat16, 16>;

// Each product is rounded before the sum, as in mlir-aie's kernel.
inline __aie_inline std::pair<part, part> rotated(part x, part y, aie::vector<bfloat16, 32> turns) {
  auto times = [](part a, part b) -> part { return aie::mul(a, b); };
  part c = aie::filter_even(turns, 1), s = aie::filter_odd(turns, 1);
  return {aie::sub(times(x, c), times(y, s)), aie::add(times(x, s), times(y, c))};
}

} // namespace library

extern "C" void rope(bfloat16 *in, bfloat16 *angles, bfloat16 *out, int32_t count) {
  using namespace library;
  traced timer;
  auto rotate = [=](int first, int second) __aie_inline {
    auto both = [=](const bfloat16 *row) {
      return aie::concat(aie::load_v<16>(row + first), aie::load_v<16>(row + second));
    };
    auto pairs = both(in);
    auto [across, up] =
        rotated(aie::filter_even(pairs, 1), aie::filter_odd(pairs, 1), both(angles));
    auto zipped = aie::interleave_zip(across, up, 1);
    aie::store_v(out + first, zipped.first);
    aie::store_v(out + second, zipped.second);
  };
  int i = 0;
  for (; i + 32 <= count; i += 32) rotate(i, i + 16);
  if (i + 16 <= count) rotate(i, i);
}

// Here an element's partner is half a row further on.
extern "C" void rope_two_halves(bfloat16 *in, bfloat16 *angles, bfloat16 *out, int32_t count) {
  library::traced timer;
  for (int i = 0, half = count / 2; i < half; i += 16) {
    auto [across, up] = library::rotated(aie::load_v<16>(in + i), aie::load_v<16>(in + half + i),
                                         aie::load_v<32>(angles + 2 * i));
    aie::store_v(out + i, across);
    aie::store_v(out + half + i, up);
  }
}
