// Matrix products in bfp16 throughout.
#include "blocks.h"

using block_writer = aie::block_vector_output_buffer_stream<bfp16ebs8, 64>;

extern "C" {

#if defined(MATMUL_ONLY) || defined(EVERY_FUNCTION)
void matmul_vectorized_bfp16(bfp16ebs8 *a, bfp16ebs8 *b, bfp16ebs8 *c) {
  using namespace library;
  block_writer results(c);
  add_block_product([=](int tile) { return block_at(a, tile); }, b,
                    [=](int tile) { return block_at(c, tile); },
                    [&](tile_sums sums) { results.push(sums.to_vector<bfp16ebs8>()); });
}
#endif

#if defined(ZERO_ONLY) || defined(EVERY_FUNCTION)
void zero_kernel(bfp16ebs8 *c) {
  block_writer results(c);
  for (int left = DIM_M * DIM_N; left > 0; left -= 64)
    results.push(aie::zeros<accfloat, 64>().to_vector<bfp16ebs8>());
}
#endif

#if defined(SHUFFLE_ONLY) || defined(EVERY_FUNCTION)
// From rows to tiles of 8 by 8, or back. Eight elements take nine bytes.
void scalar_shuffle(uint8_t *in, uint8_t *out, size_t width, size_t height, bool unshuffle) {
  int across = width / 8;
  for (int row = 0; row < int(height); row++) {
    int plain = 9 * row * across, tiled = 9 * ((row & -8) * across + (row & 7));
    const uint8_t *from = in + (unshuffle ? tiled : plain);
    uint8_t *to = out + (unshuffle ? plain : tiled);
    for (int block = 0; block < across;
         block++, from += unshuffle ? 72 : 9, to += unshuffle ? 9 : 72)
#pragma clang loop unroll(full)
      for (int i = 0; i < 9; i++) to[i] = from[i];
  }
}
#endif
}
