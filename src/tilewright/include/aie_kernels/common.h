// What the library's kernels share.
#pragma once

#include <aie_api/aie.hpp>

namespace library {

// The element type of kernels that are built for -DBIT_WIDTH=8, 16 or 32.
#if BIT_WIDTH == 8
using sized = uint8;
#elif BIT_WIDTH == 16
using sized = int16;
#else
using sized = int32;
#endif

// Brackets a kernel with the two events by which a trace times it.
struct traced {
  __attribute__((always_inline)) traced() { event0(); }
  __attribute__((always_inline)) ~traced() { event1(); }
};

// These set a mode for the life of the object, and leave the core as it was found.
struct rounding {
  explicit rounding(aie::rounding_mode mode) : old(aie::swap_rounding(mode)) {}
  ~rounding() { aie::set_rounding(old); }
  aie::rounding_mode old;
};

struct saturating {
  saturating() : old(aie::swap_saturation(aie::saturation_mode::saturate)) {}
  ~saturating() { aie::set_saturation(old); }
  aie::saturation_mode old;
};

// out[i] = function(in[i]...), on whole vectors and then on what is left over.
template <unsigned Lanes, class Out, class Function, class... In>
__attribute__((always_inline)) inline void transform(int count, Out *__restrict out,
                                                     Function function, const In *...in) {
  traced timer;
  int i = 0;
  for (; i + int(Lanes) <= count; i += Lanes)
    aie::store_v(out + i, aie::vector<Out, Lanes>(function(aie::load_v<Lanes>(in + i)...)));
#pragma clang loop unroll(disable)
  for (; i < count; i++)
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
