// Clears an M by N matrix. Other kernels include this file.
#ifndef ZERO_CC
#define ZERO_CC

#include "../common.h"

template <class T, int M, int N> void zero_scalar(T *__restrict out) {
  std::fill_n(out, M * N, T(0));
}

template <class T, int M, int N> void zero_vectorized(T *__restrict out) {
  constexpr int lanes = 32 / sizeof(T);
  library::traced timer;
  for (int i = 0; i + lanes <= M * N; i += lanes)
    aie::store_v(out + i, aie::zeros<T, lanes>());
  std::fill_n(out + M * N / lanes * lanes, M * N % lanes, T(0));
}

#endif
