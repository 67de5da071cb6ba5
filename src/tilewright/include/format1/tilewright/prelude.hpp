// Precompiled once for each architecture, and seen by every C++ kernel before its first line.
#pragma once

#include <tilewright/machine.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

// The API melts into the kernel: it has no frames and no lines of its own.
#define TW_BEGIN_INLINE                                                                            \
  _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")             \
      _Pragma("clang attribute push(__attribute__((nodebug)), apply_to = hasType(functionType))")
#define TW_END_INLINE _Pragma("clang attribute pop") _Pragma("clang attribute pop")

// clang-format off
#include <tilewright/api/lanes.hpp>
#include <tilewright/api/vector.hpp>
#include <tilewright/api/accum.hpp>
#include <tilewright/api/arithmetic.hpp>
#include <tilewright/api/reshape.hpp>
#include <tilewright/api/memory.hpp>
#include <tilewright/api/block.hpp>
#include <tilewright/api/sparse.hpp>
#include <tilewright/api/mmul.hpp>
#include <tilewright/api/sliding.hpp>
#include <tilewright/api/elementary.hpp>
#include <tilewright/api/complex.hpp>
#include <tilewright/api/fft.hpp>
#include <tilewright/api/utility.hpp>
#include <tilewright/intrinsics/vectors.hpp>
#include <tilewright/intrinsics/products.hpp>
#include <tilewright/intrinsics/core.hpp>
// clang-format on
