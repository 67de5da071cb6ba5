// Applies a function to each element of some arrays.
#pragma once
#include "common.h"

namespace library {

// out[i] = function(in[i]...), on whole vectors and then on what is left over.
template <unsigned Lanes, class Out, class Function, class... In>
__attribute__((always_inline)) inline void transform(int count, Out *__restrict out,
                                                     Function function, const In *...in) {
  traced timer;
  int whole = count - count % int(Lanes);
  auto step = [&](int i) __aie_inline {
    aie::store_v(out + i, aie::vector<Out, Lanes>(function(aie::load_v<Lanes>(in + i)...)));
  };
  if (whole >= 4 * int(Lanes)) {
#pragma clang loop min_iteration_count(4)
    for (int i = 0; i < whole; i += Lanes)
      step(i);
  } else {
#pragma clang loop unroll(disable)
    for (int i = 0; i < whole; i += Lanes)
      step(i);
  }
#pragma clang loop unroll(disable)
  for (int i = whole; i < count; i++)
    out[i] = aie::vector<Out, Lanes>(function(aie::broadcast<In, Lanes>(in[i])...)).get(0);
}

template <class Out, class Function, class... In>
__attribute__((always_inline)) inline void transform_scalar(int count, Out *out, Function function,
                                                            const In *...in) {
  traced timer;
  for (int i = 0; i < count; i++)
    out[i] = function(in[i]...);
}

} // namespace library
