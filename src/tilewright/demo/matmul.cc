// C += A * B on one tile of each. The DMAs have cut the tiles into the blocks that `mmul` takes:
// each block is contiguous, and the blocks of a tile lie row after row.
#include <aie_api/aie.hpp>

using Multiplier = aie::mmul<BLOCK_M, BLOCK_K, BLOCK_N, INPUT, INPUT>;

constexpr int kRows = TILE / BLOCK_M;
constexpr int kSteps = TILE / BLOCK_K;
constexpr int kColumns = TILE / BLOCK_N;

extern "C" void clear(OUTPUT *__restrict c) {
  for (int i = 0; i < TILE * TILE; i += 16)
    aie::store_v(c + i, aie::zeros<OUTPUT, 16>());
}

// Two by two blocks at a time, so that each block that is loaded is used twice.
extern "C" void multiply_add(const INPUT *__restrict a, const INPUT *__restrict b,
                             OUTPUT *__restrict c) {
  constexpr int kA = Multiplier::size_A, kB = Multiplier::size_B, kC = Multiplier::size_C;
  for (int row = 0; row < kRows; row += 2) {
    for (int column = 0; column < kColumns; column += 2) {
      OUTPUT *upper = c + (row * kColumns + column) * kC;
      OUTPUT *lower = upper + kColumns * kC;
      Multiplier upper_left(aie::load_v<kC>(upper)), upper_right(aie::load_v<kC>(upper + kC));
      Multiplier lower_left(aie::load_v<kC>(lower)), lower_right(aie::load_v<kC>(lower + kC));
      for (int step = 0; step < kSteps; ++step) {
        // Each block is loaded just before its first use, which leaves more registers free.
        const auto above = aie::load_v<kA>(a + (row * kSteps + step) * kA);
        const auto left = aie::load_v<kB>(b + (step * kColumns + column) * kB);
        upper_left.mac(above, left);
        const auto right = aie::load_v<kB>(b + (step * kColumns + column + 1) * kB);
        upper_right.mac(above, right);
        const auto below = aie::load_v<kA>(a + ((row + 1) * kSteps + step) * kA);
        lower_left.mac(below, left);
        lower_right.mac(below, right);
      }
      aie::store_v(upper, upper_left.to_vector<OUTPUT>());
      aie::store_v(upper + kC, upper_right.to_vector<OUTPUT>());
      aie::store_v(lower, lower_left.to_vector<OUTPUT>());
      aie::store_v(lower + kC, lower_right.to_vector<OUTPUT>());
    }
  }
}
