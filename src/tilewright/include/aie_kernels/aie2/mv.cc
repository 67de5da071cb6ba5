// c += A * b, for A of DIM_M by DIM_K int16.
//
// The scalar kernel takes a plain matrix. The vector kernel takes A transposed in 32-bit words:
// for each pair of columns, that pair of every row.
#ifndef DIM_M
#define DIM_M 32
#endif
#ifndef DIM_K
#define DIM_K 32
#endif
#include "matrix.h"

extern "C" {

void matvec_scalar_i16_i32(int16 *a, int16 *b, int32 *c) {
  library::traced timer;
  for (int row = 0; row < DIM_M; row++)
    c[row] += library::dot(a + row * DIM_K, b, 1);
}

void matvec_vectorized_i16_i32(int16 *a, int16 *b, int32 *c) {
  constexpr int lanes = 16;
  static_assert(DIM_M % lanes == 0 && DIM_K % 2 == 0,
                "DIM_M must be a multiple of 16, and DIM_K even");
  library::traced timer;
  for (int row = 0; row < DIM_M; row += lanes) {
    aie::accum<acc32, lanes> sum(aie::load_v<lanes>(c + row));
    for (int k = 0; k < DIM_K; k += 2) {
      auto pairs = aie::load_v<2 * lanes>(a + k * DIM_M + 2 * row);
      sum =
          aie::mac(aie::mac(sum, aie::filter_even(pairs), b[k]), aie::filter_odd(pairs), b[k + 1]);
    }
    aie::store_v(c + row, sum.to_vector<int32>());
  }
}

void zero_vectorized_i32(int32 *c) { zero_vectorized<int32, DIM_M, 1>(c); }
void zero_scalar_i32(int32 *c) { zero_scalar<int32, DIM_M, 1>(c); }
}
