// What the library's kernels share.
#pragma once

#include <aie_api/aie.hpp>
#include <aie_api/utils.hpp>
#include <string.h>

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

} // namespace library
