// What every C++ kernel sees before its first line, as with Peano. It is precompiled once for each
// core. The `.inc` files are generated from that core's table of builtins.
#pragma once

#include <tilewright/machine.h>

#include <type_traits>
#include <utility>

#include <tilewright/lanes/lanes.h>

#include <tilewright/builtins/vectors.hpp>

#include <core.inc>

#include <tilewright/builtins/host.hpp>

#include <builtins.inc>

#include <tilewright/intrinsics/types.hpp>

#include <tilewright/intrinsics/alu.hpp>
#include <tilewright/intrinsics/convert.hpp>
#include <tilewright/intrinsics/core.hpp>
#include <tilewright/intrinsics/memory.hpp>
#include <tilewright/intrinsics/products.hpp>

#include <intrinsics.inc>
