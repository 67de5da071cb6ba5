// An activation for the float sums of a matrix product: 1 is SiLU, 2 GELU, 3 ReLU, others none.
#include "../aie2/activation.h"

extern "C" void mm_activation_epilogue_row(const float *in, float *out, int32_t count,
                                           int32_t mode) {
  using namespace library;
  using floats = aie::vector<float, activation_lanes>;
  auto activation = [mode](floats x) -> floats {
    if (mode == 1) {
      halves bent = library::tanh(exact(aie::mul(x, .5f)));
      halves gate = times(aie::add(bent, bfloat16(1)), bfloat16(.5f));
      return aie::mul(x, exact(gate).to_vector<float>());
    }
    if (mode == 2) return exact(gelu(exact(x).to_vector<bfloat16>())).to_vector<float>();
    return mode == 3 ? aie::max(x, 0.f) : x;
  };
  transform<activation_lanes>(count, out, activation, in);
}
