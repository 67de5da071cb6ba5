// Matrix products of bfloat16 by bfp16, into bfloat16.
#include "blocks.h"

extern "C" {

#if defined(MATMUL_ONLY) || defined(EVERY_FUNCTION)
void matmul_vectorized_different_datatypes(bfloat16 *a, bfp16ebs8 *b, bfloat16 *c) {
  using namespace library;
  bfloat16 *next = c;
  add_block_product(
      [=](int tile) { return tile_sums(aie::load_v<64>(a + 64 * tile)).to_vector<bfp16ebs8>(); }, b,
      [=](int tile) { return aie::load_v<64>(c + 64 * tile); },
      [&](tile_sums sums) {
        aie::store_v(next, sums.to_vector<bfloat16>());
        next += 64;
      });
}
#endif

#if defined(ZERO_ONLY) || defined(EVERY_FUNCTION)
void zero_kernel_bf16(bfloat16 *c) {
  for (int i = 0; i < DIM_M * DIM_N; i += 32)
    aie::store_v(c + i, aie::zeros<bfloat16, 32>());
}
#endif
}
