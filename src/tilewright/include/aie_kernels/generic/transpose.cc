// Transposes each square block of a matrix of DIM_n rows and DIM_m columns. The blocks stay put.
#include "../common.h"

using library::sized;

template <int Side> static void transpose_blocks(const sized *__restrict in, sized *out) {
  library::traced timer;
  for (int row = 0; row < DIM_n; row++)
    for (int column = 0; column < DIM_m; column++) {
      int across = column % Side - row % Side;
      out[row * DIM_m + column] = in[(row + across) * DIM_m + column - across];
    }
}

extern "C" {
void transpose_4x4(sized *in, sized *out) { transpose_blocks<4>(in, out); }
void transpose_8x8(sized *in, sized *out) { transpose_blocks<8>(in, out); }
}
