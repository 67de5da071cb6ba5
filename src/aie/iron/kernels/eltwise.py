"""Kernels that work on each element of a tile."""

from __future__ import annotations

from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import (
    ONE_ROUNDING,
    array,
    bind,
    bit_width,
    contract_of,
    dtype_name,
    require_fixed_tile,
    require_multiple,
)
from aie.iron.kernels.activation import relu_ref
from aie.utils._tolerance import Tolerance


def passthrough(tile_size: int = 4096, dtype: type = np.int32) -> ExternalFunction:
    """`(source, destination, count)` copies elements."""
    flag, tile = f"-DBIT_WIDTH={bit_width('passthrough', dtype)}", array(tile_size, dtype)
    contract = contract_of("ion", np.copy, Tolerance.exact(), tile_size)
    return bind(
        "passThroughLine", "passThrough.cc", [tile, tile, np.int32], flag, contract=contract
    )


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
    contract = contract_of("iio", add_ref if name == "add" else mul_ref, ONE_ROUNDING)
    return bind(symbol, f"{name}.cc", [array(tile_size, dtype)] * 3, contract=contract)


def add(tile_size: int = 1024, dtype: type = bfloat16, vectorized: bool = True) -> ExternalFunction:
    """`(a, b, result)` adds two tiles."""
    return _binary("add", tile_size, dtype, vectorized)


def mul(tile_size: int = 1024, dtype: type = bfloat16, vectorized: bool = True) -> ExternalFunction:
    """`(a, b, result)` multiplies two tiles, element by element."""
    return _binary("mul", tile_size, dtype, vectorized)


def relu(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)` replaces negative bfloat16 by zero."""
    require_fixed_tile("relu", tile_size)
    contract = contract_of("io", relu_ref, Tolerance.exact())
    return bind("bf16_relu", "relu.cc", [array(tile_size, bfloat16)] * 2, contract=contract)


def _sized(symbol: str, tile_size: int, roles: str, reference: Any) -> ExternalFunction:
    types = [array(tile_size, bfloat16) if role in "io" else np.int32 for role in roles]
    contract = contract_of(roles, reference, ONE_ROUNDING, tile_size)
    return bind(symbol, "sized.cc", types, contract=contract)


def add_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(a, b, result, count)`."""
    require_multiple("add_sized", tile_size, 1)
    return _sized("eltwise_add_bf16_vector_size", tile_size, "iion", add_ref)


def mul_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(a, b, result, count)`."""
    require_multiple("mul_sized", tile_size, 1)
    return _sized("eltwise_mul_bf16_vector_size", tile_size, "iion", mul_ref)


def mul_add(tile_size: int = 1024) -> ExternalFunction:
    """`(a, b, result, is_mul)` multiplies, or else adds."""
    require_fixed_tile("mul_add", tile_size)
    return _sized("eltwise_mul_add_bf16_vector", tile_size, "iiop", mul_add_ref)


def relu_sized(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)`."""
    require_multiple("relu_sized", tile_size, 32)
    return _sized("relu_bf16_size", tile_size, "ion", relu_ref)


def clamp(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count, low, high)`, with each bound as the bits of a bfloat16."""
    require_multiple("clamp", tile_size, 32)
    return _sized("clamp_bf16", tile_size, "ionpp", clamp_ref)


def magnitude_f32(tile_size: int = 320) -> ExternalFunction:
    """`(source, destination, count)` on real parts and then imaginary ones. A size is 0, or from
    2**-51 to below 2**63."""
    require_multiple("magnitude_f32", tile_size, 32)
    types = [array(2 * tile_size, np.float32), array(tile_size, np.float32), np.int32]
    contract = contract_of("ion", magnitude_f32_ref, Tolerance.relative(2**-23), tile_size)
    return bind("magnitude_f32", "magnitude_f32.cc", types, contract=contract)


def add_ref(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.add(a, b, dtype=np.float32))


def mul_ref(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.multiply(a, b, dtype=np.float32))


def mul_add_ref(a: NDArray[Any], b: NDArray[Any], is_mul: int) -> NDArray[Any]:
    return mul_ref(a, b) if is_mul else add_ref(a, b)


def clamp_ref(x: NDArray[Any], low: int, high: int) -> NDArray[Any]:
    least, most = np.array([low, high], np.uint16).view(bfloat16).astype(np.float32)
    return np.asarray(np.asarray(x, np.float32).clip(least, most))


def magnitude_f32_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.hypot(*np.split(np.asarray(x, np.float64), 2, axis=-1)))
