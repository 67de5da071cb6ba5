#include <aie_api/aie.hpp>

// No core has a product of 2 x 16 by 16 x 2.
extern "C" void work(const int16_t *in, int16_t *out) {
  aie::mmul<2, 16, 2, int16, int16> product;
  product.mul(aie::load_v<32>(in), aie::load_v<32>(in + 32));
  product.mac(aie::load_v<32>(in + 32), aie::load_v<32>(in));
  auto sums = product.to_vector<int16>(1);
  for (int i = 0; i < 64; ++i)
    out[i] = sums[i % 4] + i;
}
