// C += A * B on one tile of each. The DMAs have cut the tiles into the blocks that `mmul` takes:
// each block is contiguous, and the blocks of a tile lie row after row.
#include <aie_api/aie.hpp>
#include <aie_api/utils.hpp>

using Multiplier = aie::mmul<BLOCK_M, BLOCK_K, BLOCK_N, INPUT, INPUT>;

constexpr int kRows = TILE_M / BLOCK_M;
constexpr int kSteps = TILE_K / BLOCK_K;
constexpr int kColumns = TILE_N / BLOCK_N;

extern "C" void clear(OUTPUT *__restrict c) {
  for (int i = 0; i < TILE_M * TILE_N; i += 16) aie::store_v(c + i, aie::zeros<OUTPUT, 16>());
}

// So many blocks of C are summed together, and share the blocks of A and B that are loaded.
constexpr int kHigh = 2, kWide = 2;

extern "C" void multiply_add(const INPUT *__restrict a, const INPUT *__restrict b,
                             OUTPUT *__restrict c) {
  constexpr int kA = Multiplier::size_A, kB = Multiplier::size_B, kC = Multiplier::size_C;
  for (int top = 0; top < kRows; top += kHigh) {
    for (int left = 0; left < kColumns; left += kWide) {
      Multiplier sums[kHigh][kWide];
      auto each_sum = [&](auto use) __aie_inline {
        aie::unroll_times_2d<kHigh, kWide>([&](int i, int j)
                                               __aie_inline { use(sums[i][j], i, j); });
      };
      const INPUT *rows = a + top * kSteps * kA, *columns = b + left * kB;
      OUTPUT *corner = c + (top * kColumns + left) * kC;
      each_sum([&](auto &sum, int i, int j)
                   __aie_inline { sum = aie::load_v<kC>(corner + (i * kColumns + j) * kC); });
#pragma unroll 1
      for (int step = 0; step < kSteps; ++step, rows += kA, columns += kColumns * kB)
        each_sum([&](auto &sum, int i, int j) __aie_inline {
          sum.mac(aie::load_v<kA>(rows + i * kSteps * kA), aie::load_v<kB>(columns + j * kB));
        });
      each_sum([&](auto &sum, int i, int j) __aie_inline {
        aie::store_v(corner + (i * kColumns + j) * kC, sum.template to_vector<OUTPUT>());
      });
    }
  }
}
