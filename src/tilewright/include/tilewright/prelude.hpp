// The AIE API. It is precompiled for each core, for the kernels that include one of its headers.
#pragma once

#include <tilewright/intrinsics.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <limits>
#include <string_view>
#include <tuple>

// Each builds on those before it.
// clang-format off
#include <tilewright/api/traits.hpp>
#include <tilewright/api/vector.hpp>
#include <tilewright/api/mask.hpp>
#include <tilewright/api/accum.hpp>
#include <tilewright/api/operands.hpp>
#include <tilewright/api/tile.hpp>
#include <tilewright/api/multiply.hpp>
#include <tilewright/api/arithmetic.hpp>
#include <tilewright/api/reshape.hpp>
#include <tilewright/api/reduce.hpp>
#include <tilewright/api/block.hpp>
#include <tilewright/api/sparse.hpp>
#include <tilewright/api/memory.hpp>
#include <tilewright/api/iterators.hpp>
#include <tilewright/api/streams.hpp>
#include <tilewright/api/tensors.hpp>
#include <tilewright/api/spans.hpp>
#include <tilewright/api/locks.hpp>
#include <tilewright/api/mmul_shapes.hpp>
#include <tilewright/api/mmul_host.hpp>
#include <tilewright/api/mmul.hpp>
#include <tilewright/api/sliding.hpp>
#include <tilewright/api/conversions.hpp>
#include <tilewright/api/elementary.hpp>
#include <tilewright/api/tables.hpp>
#include <tilewright/api/complex.hpp>
#include <tilewright/api/fft.hpp>
#include <tilewright/api/loops.hpp>
#include <tilewright/api/absent.hpp>
// clang-format on
