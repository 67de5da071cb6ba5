// A product of matrices that are stored as tiles of 8 by 8, of which B is bfp16 and transposed.
#pragma once
#include "../common.h"

#ifndef DIM_M
#define DIM_M 64
#endif
#ifndef DIM_K
#define DIM_K 64
#endif
#ifndef DIM_N
#define DIM_N 64
#endif

// A build that asks for none of the functions by name gets them all.
#if !(defined(MATMUL_ONLY) || defined(ZERO_ONLY) || defined(SHUFFLE_ONLY))
#define EVERY_FUNCTION
#endif

namespace library {

using tile_sums = aie::accum<accfloat, 64>;

inline auto block_at(const bfp16ebs8 *matrix, int tile) {
  aie::block_vector_input_buffer_stream<bfp16ebs8, 64> stream(matrix);
  stream.seek(tile);
  return stream.pop();
}

// C += A * B. The functions take the number of a tile, and tiles lie in rows.
void add_block_product(auto load_a, const bfp16ebs8 *b, auto load_c, auto store_c) {
  static_assert(DIM_M % 16 == 0 && DIM_K % 8 == 0 && DIM_N % 16 == 0);
  constexpr int depth = DIM_K / 8, width = DIM_N / 8;
  for (int tile = 0; tile < DIM_M / 8 * width; tile++) {
    tile_sums sums(load_c(tile));
    for (int k = 0; k < depth; k++)
      sums = mac_8x8_8x8T(load_a(tile / width * depth + k), block_at(b, tile % width * depth + k),
                          sums);
    store_c(sums);
  }
}

} // namespace library
