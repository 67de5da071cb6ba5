// C += A * B over a chain of cores, each with its own share of the inner dimension.
//
// All matrices are plain. Each partial sum travels in the first word of a cascade transfer, and
// only the last core, which gets and does not put, touches C.
#include "matrix.h"

namespace library {

template <bool Gets, bool Puts, class In, class Out>
void matmul_link(const In *a, const In *b, Out *c) {
  traced timer;
  for (int row = 0; row < DIM_M; row++) {
    for (int column = 0; column < DIM_N; column++) {
      auto sum = dot(a + row * DIM_K, b + column, DIM_N);
      if constexpr (Gets)
        sum += __builtin_bit_cast(decltype(sum), ext_elem(get_scd_v16int32(), 0));
      if constexpr (Puts)
        put_mcd(broadcast_to_v16int32(__builtin_bit_cast(int32, sum)));
      else
        c[row * DIM_N + column] = c[row * DIM_N + column] + sum;
    }
  }
}

} // namespace library

#define LINK(role, gets, puts, types, In, Out)                                                     \
  extern "C" void matmul_scalar_cascade_##role##_##types(In *a, In *b, Out *c) {                   \
    library::matmul_link<gets, puts>(a, b, c);                                                     \
  }
#define CHAIN(in, In, out, Out)                                                                    \
  LINK(put_only, false, true, in##_##out, In, Out)                                                 \
  LINK(put_get, true, true, in##_##out, In, Out)                                                   \
  LINK(get_only, true, false, in##_##out, In, Out)                                                 \
  ZERO_KERNELS(out, Out)

CHAIN(i16, int16, i16, int16)
CHAIN(i16, int16, i32, int32)
CHAIN(bf16, bfloat16, bf16, bfloat16)
CHAIN(bf16, bfloat16, f32, float)
