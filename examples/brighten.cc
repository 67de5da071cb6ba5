// Raises every pixel by `amount`, stopping at white.
#include <aie_api/aie.hpp>
#include <stdint.h>

extern "C" void brighten(const uint8_t *__restrict in, uint8_t *__restrict out, int32_t amount,
                         int32_t count) {
  constexpr int lanes = 64;
  const auto step = aie::broadcast<uint8_t, lanes>(amount);
  const auto ceiling = aie::broadcast<uint8_t, lanes>(255 - amount);
  for (int i = 0; i < count; i += lanes) {
    const auto pixels = aie::load_v<lanes>(in + i);
    aie::store_v(out + i, aie::add(aie::min(pixels, ceiling), step));
  }
}
