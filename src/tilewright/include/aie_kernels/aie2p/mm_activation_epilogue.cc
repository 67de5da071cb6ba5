// An activation for the float sums of a matrix product: 1 is SiLU, 2 GELU, 3 ReLU, others none.
#include "../aie2/activation.h"

extern "C" void mm_activation_epilogue_row(const float *in, float *out, int32_t count,
                                           int32_t mode) {
  using namespace library;
  using floats = aie::vector<float, activation_lanes>;
  auto silu = [](floats x) __aie_inline {
    return aie::mul(x, exact(gate(aie::mul(x, .5f))).to_vector<float>());
  };
  auto gelu = [](floats x)
                  __aie_inline { return exact(library::gelu(exact(x).to_vector<bfloat16>())); };
  if (mode == 1)
    transform<activation_lanes>(count, out, silu, in);
  else if (mode == 2)
    transform<activation_lanes>(count, out, gelu, in);
  else if (mode == 3)
    transform<activation_lanes>(count, out, [](floats x) { return aie::max(x, 0.f); }, in);
  else
    transform<activation_lanes>(count, out, [](floats x) { return x; }, in);
}
