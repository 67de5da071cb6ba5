#include <aie_api/aie.hpp>

extern "C" void triple(const int32_t *in, int32_t *out) {
  aie::store_v(out, aie::mul(aie::load_v<16>(in), 3).to_vector<int32_t>(0));
}
