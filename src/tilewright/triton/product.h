// Products of bf16 or int8 tiles on the matrix multiplier. This comes before core.h.
#include <aie_api/aie.hpp>

// Copies a row-major tile so that each of its blocks is contiguous.
template <class T, int Rows, int Columns, int High, int Wide>
static void to_blocks(T *__restrict to, const T *__restrict from) {
  for (int top = 0; top < Rows; top += High)
    for (int left = 0; left < Columns; left += Wide)
#pragma unroll
      for (int row = 0; row < High; ++row, to += Wide)
        __builtin_memcpy(to, from + (top + row) * Columns + left, Wide * sizeof(T));
}

// C += A * B, all row-major. `room` holds copies of A and B.
template <class In, class Out, int M, int K, int N>
__attribute__((noinline)) static void multiply_blocks(void *c, void *a, void *b, void *room_a,
                                                      void *room_b) {
  constexpr int kHigh = __AIE_ARCH__ == 20 ? 4 : 8, kDeep = 8;
  constexpr int kWide = __AIE_ARCH__ == 20 && sizeof(In) == 2 ? 4 : 8;
  using Multiplier = aie::mmul<kHigh, kDeep, kWide, In, In>;
  In *const lefts = (In *)room_a, *const rights = (In *)room_b;
  to_blocks<In, M, K, kHigh, kDeep>(lefts, (In *)a);
  to_blocks<In, K, N, kDeep, kWide>(rights, (In *)b);
  for (int top = 0; top < M; top += kHigh) {
    for (int left = 0; left < N; left += kWide) {
      Out *const corner = (Out *)c + top * N + left;
      aie::vector<Out, Multiplier::size_C> block = aie::zeros<Out, Multiplier::size_C>();
#pragma unroll
      for (int row = 0; row < kHigh; ++row) block.insert(row, aie::load_v<kWide>(corner + row * N));
      Multiplier sum(block);
      for (int k = 0; k < K; k += kDeep)
        sum.mac(aie::load_v<Multiplier::size_A>(lefts + top * K + k * kHigh),
                aie::load_v<Multiplier::size_B>(rights + k * N + left * kDeep));
      block = sum.template to_vector<Out>();
#pragma unroll
      for (int row = 0; row < kHigh; ++row)
        aie::store_v(corner + row * N, block.template extract<kWide>(row));
    }
  }
}
