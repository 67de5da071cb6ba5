// What the matrix kernels share: their size, and a plain dot product.
#pragma once
#include "zero.cc"

#ifndef DIM_M
#define DIM_M 64
#endif
#ifndef DIM_K
#define DIM_K 64
#endif
#ifndef DIM_N
#define DIM_N 64
#endif

namespace library {

template <class T> using sum_of = std::conditional_t<std::is_integral_v<T>, uint32, float>;

template <class T> sum_of<T> dot(const T *a, const T *b, int step_of_b) {
  sum_of<T> sum = 0;
  for (int k = 0; k < DIM_K; k++)
    sum += sum_of<T>(a[k]) * sum_of<T>(b[k * step_of_b]);
  return sum;
}

} // namespace library

#define ZERO_KERNELS(name, T)                                                                      \
  extern "C" void zero_##name(T *c) { zero_vectorized<T, DIM_M, DIM_N>(c); }                       \
  extern "C" void zero_scalar_##name(T *c) { zero_scalar<T, DIM_M, DIM_N>(c); }
