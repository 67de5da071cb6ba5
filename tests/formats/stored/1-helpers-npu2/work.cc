#include <aie_api/aie.hpp>
#include <lut_based_ops.h>
#include <vec_math.h>

using Lanes = aie::vector<bfloat16, 16>;

extern "C" void work(const bfloat16 *in, bfloat16 *out) {
  Lanes a = aie::load_v<16>(in), b = aie::load_v<16>(in + 16);
  Lanes c = aie::load_v<16>(in + 32), d = aie::load_v<16>(in + 48);
  aie::accum<accfloat, 16> powers = getExpBf16(a);
  aie::store_v(out, powers.to_vector<bfloat16>());
  aie::store_v(out + 16, Lanes(getTanhBf16(b)));
  aie::store_v(out + 32, Lanes(getSqrtBf16(aie::abs(c))));
  aie::store_v(out + 48, Lanes(getSigmoidBf16(d)));
  out[63] = getInvBf16(float(in[63]));
}
