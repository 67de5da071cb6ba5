#include <aie_api/aie.hpp>

#include "shared.h"

extern "C" void work(const int32_t *in, int32_t *out) {
  static int32_t calls;
  ++calls;
  for (int i = 0; i < 64; i += 16)
    aie::store_v(out + i, aie::add(aie::load_v<16>(in + i), bias(calls)));
}
