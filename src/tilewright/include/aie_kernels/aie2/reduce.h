// Folds an array into one element.
#pragma once
#include "../common.h"

namespace library {

template <class T> T add(T a, T b) { return uint32(a) + b; }
using std::max, std::min;

template <class T, class Combine>
void reduce_scalar(const T *in, T *out, int count, T start, Combine combine) {
  traced timer;
  for (int i = 0; i < count; i++) start = combine(start, in[i]);
  *out = start;
}

template <class T, class Combine>
void reduce_vector(const T *in, T *out, int count, T start, Combine combine) {
  constexpr int lanes = aie::vector<T>::size();
  traced timer;
  auto partial = aie::broadcast<T>(start);
  int whole = count - count % lanes;
  for (int i = 0; i < whole; i += lanes) partial = combine(partial, aie::load_v<lanes>(in + i));
#pragma clang loop unroll(full)
  for (int distance = lanes / 2; distance; distance /= 2)
    partial = combine(partial, aie::shuffle_down_rotate(partial, distance));
  for (int i = whole; i < count; i++) partial = combine(partial, in[i]);
  *out = partial[0];
}

} // namespace library

#define REDUCTION(operation, suffix, T, start)                                                     \
  extern "C" void reduce_##operation##_vector##suffix(T *in, T *out, int32 count) {                \
    library::reduce_vector<T>(in, out, count, start,                                               \
                              [](auto a, auto b) { return aie::operation(a, b); });                \
  }                                                                                                \
  extern "C" void reduce_##operation##_scalar##suffix(T *in, T *out, int32 count) {                \
    library::reduce_scalar<T>(in, out, count, start,                                               \
                              [](T a, T b) { return library::operation(a, b); });                  \
  }
