// C += A * B on tiles. C is row-major. products.cc has the functions that are only declared here.
#pragma once

#include "scalars.h"

// These put a factor in the order that `multiply_arranged` reads. They take it in row-major order,
// or if `Flipped` in column-major. T is `short` for bfloat16, and all sizes are at least 16.
template <class T, bool Flipped> void arrange_left(i8 *to, const i8 *from, int m, int k);
template <class T, bool Flipped> void arrange_right(i8 *to, const i8 *from, int k, int n);
template <class T> void multiply_arranged(i8 *c, const i8 *a, const i8 *b, int m, int k, int n);

// A float is the sum of three bfloat16. This gives piece 0, 1 or 2 of each, the largest first.
void cut_piece(i8 *to, const i8 *from, int count, int piece);
bool are_moderate(const i8 *floats, int count);

template <class T, int M, int K, int N, bool FlipsA, bool FlipsB>
__attribute__((noinline)) static void multiply_elements(i8 *c, const i8 *a, const i8 *b) {
  LOOP(row, M, 1)
  LOOP(column, N, 1) {
    T sum = ((T *)c)[row * N + column];
    LOOP(k, K, 1)
    sum += ((const T *)a)[FlipsA ? k * M + row : row * K + k] *
           ((const T *)b)[FlipsB ? column * K + k : k * N + column];
    ((T *)c)[row * N + column] = sum;
  }
}

// Factors of floats that have so many pieces. Products below a float's last bit are left out. An
// infinity has no pieces, and beside a huge factor it would show that subnormal ones are dropped.
template <int Pieces, int M, int K, int N, bool FlipsA, bool FlipsB>
static void multiply_pieces(i8 *c, const i8 *a, const i8 *b, i8 *left, i8 *right, i8 *piece) {
  if (!are_moderate(a, M * K) || !are_moderate(b, K * N))
    return multiply_elements<float, M, K, N, FlipsA, FlipsB>(c, a, b);
  ROLLED for (int of_b = Pieces - 1; of_b >= 0; --of_b) {
    cut_piece(piece, b, K * N, of_b);
    arrange_right<short, FlipsB>(right, piece, K, N);
    ROLLED for (int of_a = smaller(Pieces - 1, 2 - of_b); of_a >= 0; --of_a) {
      cut_piece(piece, a, M * K, of_a);
      arrange_left<short, FlipsA>(left, piece, M, K);
      multiply_arranged<short>(c, left, right, M, K, N);
    }
  }
}
