"""Kernels that work on each element of a tile."""

from __future__ import annotations

import numpy as np
from ml_dtypes import bfloat16

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import (
    array,
    bind,
    bit_width,
    dtype_name,
    integers,
    require_fixed_tile,
    require_multiple,
)


def passthrough(tile_size: int = 4096, dtype: type = np.int32) -> ExternalFunction:
    """`(source, destination, count)` copies elements."""
    flag, tile = f"-DBIT_WIDTH={bit_width('passthrough', dtype)}", array(tile_size, dtype)
    return bind("passThroughLine", "passThrough.cc", [tile, tile, np.int32], flag)


def scale(
    tile_size: int = 1024, dtype: type = np.int32, vectorized: bool = True, use_chess: bool = False
) -> ExternalFunction:
    """`(source, destination, factor, count)` multiplies by the one int32 in the buffer `factor`."""
    dtype_name("scale", "dtype", dtype, ("int16", "int32"))
    tile = array(tile_size, dtype)
    symbol = f"vector_scalar_mul_{'vector' if vectorized else 'scalar'}"
    types = [tile, tile, array(1, np.int32), np.int32]
    return bind(symbol, "scale.cc", types, f"-DBIT_WIDTH={bit_width('scale', dtype)}")


def _binary(name: str, tile_size: int, dtype: type, vectorized: bool) -> ExternalFunction:
    require_fixed_tile(name, tile_size)
    dtype_name(name, "dtype", dtype, ("bfloat16",))
    symbol = f"eltwise_{name}_bf16_{'vector' if vectorized else 'scalar'}"
    return bind(symbol, f"{name}.cc", [array(tile_size, dtype)] * 3)


def add(tile_size: int = 1024, dtype: type = bfloat16, vectorized: bool = True) -> ExternalFunction:
    """`(a, b, result)` adds two tiles."""
    return _binary("add", tile_size, dtype, vectorized)


def mul(tile_size: int = 1024, dtype: type = bfloat16, vectorized: bool = True) -> ExternalFunction:
    """`(a, b, result)` multiplies two tiles, element by element."""
    return _binary("mul", tile_size, dtype, vectorized)


def relu(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)` replaces negative bfloat16 by zero."""
    require_fixed_tile("relu", tile_size)
    return bind("bf16_relu", "relu.cc", [array(tile_size, bfloat16)] * 2)


def _sized(symbol: str, tile_size: int, tiles: int, scalars: int = 1) -> ExternalFunction:
    return bind(symbol, "sized.cc", [array(tile_size, bfloat16)] * tiles + integers(scalars))


def add_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(a, b, result, count)`."""
    require_multiple("add_sized", tile_size, 1)
    return _sized("eltwise_add_bf16_vector_size", tile_size, 3)


def mul_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(a, b, result, count)`."""
    require_multiple("mul_sized", tile_size, 1)
    return _sized("eltwise_mul_bf16_vector_size", tile_size, 3)


def mul_add(tile_size: int = 1024) -> ExternalFunction:
    """`(a, b, result, is_mul)` multiplies, or else adds."""
    require_fixed_tile("mul_add", tile_size)
    return _sized("eltwise_mul_add_bf16_vector", tile_size, 3)


def relu_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)`."""
    require_multiple("relu_sized", tile_size, 32)
    return _sized("relu_bf16_size", tile_size, 2)


def clamp(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count, low, high)`, with each bound as the bits of a bfloat16."""
    require_multiple("clamp", tile_size, 32)
    return _sized("clamp_bf16", tile_size, 2, 3)
