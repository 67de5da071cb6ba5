// Statistics of a row, which are kept in float whatever its type.
#pragma once
#include "../transform.h"

namespace library {

constexpr unsigned row_lanes = 16;
constexpr float norm_epsilon = 1e-5f;

// The mean of function(x) over a row. The function gives an accumulator.
template <class T, class Function> float mean_of(const T *row, int count, Function function) {
  auto sums = aie::zeros<accfloat, row_lanes>();
  int whole = count - count % int(row_lanes);
  for (int i = 0; i < whole; i += row_lanes)
    sums = aie::add(sums, function(aie::load_v<row_lanes>(row + i)));
  float sum = aie::reduce_add(sums.template to_vector<float>());
  for (int i = whole; i < count; i++)
    sum += function(aie::broadcast<T, row_lanes>(row[i])).template to_vector<float>().get(0);
  return sum / float(count);
}

template <class T> float mean(const T *row, int count) {
  return mean_of(row, count, [](auto x) { return aie::accum<accfloat, row_lanes>(x); });
}

// The mean square of the distance from `centre`.
template <class T> float spread(const T *row, int count, T centre) {
  return mean_of(row, count, [=](auto x) {
    aie::vector<T, row_lanes> distance = aie::sub(x, centre);
    return aie::mul(distance, distance);
  });
}

// (x - centre) / sqrt(variance), with both numbers rounded to the row's type first.
template <class T>
void normalize(const T *in, T *out, int count, T centre, float variance,
               float epsilon = norm_epsilon) {
  T factor = T(aie::invsqrt(variance + epsilon));
  auto scaled = [=](auto x) {
    return aie::mul(aie::vector<T, row_lanes>(aie::sub(x, centre)), factor).template to_vector<T>();
  };
  transform<row_lanes>(count, out, scaled, in);
}

} // namespace library
