// Clears an M by N matrix. Other kernels include this file.
#ifndef ZERO_CC
#define ZERO_CC

#include "../common.h"

template <class T, int M, int N> void zero_scalar(T *__restrict out) { std::fill_n(out, M * N, T(0)); }

template <class T, int M, int N> void zero_vectorized(T *__restrict out) {
  constexpr int lanes = 32 / sizeof(T);
  library::transform<lanes>(M * N, out, [] { return aie::zeros<T, lanes>(); });
}

#endif
