"""Kernels that fill, convert and rearrange tiles, with NumPy references."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import (
    ONE_ROUNDING,
    array,
    bind,
    contract_of,
    require_multiple,
)
from aie.iron.kernels.core import conv_even
from aie.iron.kernels.transformer import rope as rope
from aie.iron.kernels.transformer import rope_ref as rope_ref
from aie.utils._tolerance import Tolerance


def zero(
    tile_size: int | tuple[int, ...] = 1024,
    dtype: Any = np.int32,
    *,
    vectorized: bool = True,
    use_chess: bool = False,
) -> ExternalFunction:
    """`(destination)` clears a tile of that size or shape."""
    shape = tuple(map(int, np.atleast_1d(tile_size)))
    require_multiple("zero", min(shape, default=0), 1)
    flag = f"-DBYTES={math.prod(shape) * np.dtype(dtype).itemsize}"
    contract = contract_of("o", partial(np.zeros, (1, *shape), dtype), Tolerance.exact())
    return bind("zero_tile", "zero_tile.cc", [array(shape, dtype)], flag, contract=contract)


def axpy(tile_size: int = 1024, vectorized: bool = True) -> ExternalFunction:
    """`(x, y, a, result, count)` computes `a * x + y`, with `a` rounded to bfloat16."""
    require_multiple("axpy", tile_size, 64 if vectorized else 1)
    tile = array(tile_size, bfloat16)
    types = [tile, tile, np.float32 if vectorized else bfloat16, tile, np.int32]
    contract = contract_of("iipon", axpy_ref, ONE_ROUNDING, tile_size, setup=conv_even)
    return bind("saxpy" if vectorized else "saxpy_scalar", "axpy.cc", types, contract=contract)


def convert_copy(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)` rounds float32 to the nearest bfloat16."""
    require_multiple("convert_copy", tile_size, 16)
    types = [array(tile_size, np.float32), array(tile_size, bfloat16), np.int32]
    contract = contract_of("ion", convert_copy_ref, Tolerance.exact(), tile_size)
    return bind("cast_f32_bf16_row", "cast_f32_bf16.cc", types, contract=contract)


def expand(tile_size: int = 1024, group_size: int = 32) -> ExternalFunction:
    """`(source, destination)` scales uint4. The source ends with a bfloat16 for each group."""
    if group_size <= 0 or group_size % 32:
        raise misuse("expand(): group_size must be a positive multiple of 32")
    require_multiple("expand", tile_size, group_size)
    packed = array(tile_size // 2 + 2 * (tile_size // group_size), np.uint8)
    reference = partial(expand_ref, tile_size=tile_size, group_size=group_size)
    return bind(
        "expand_uint4_to_bfloat16",
        "expand.cc",
        [packed, array(tile_size, bfloat16)],
        f"-DTILE_SIZE={tile_size}",
        f"-DGROUP_SIZE={group_size}",
        contract=contract_of("io", reference, ONE_ROUNDING),
    )


def transpose(
    dim_m: int = 32, dim_n: int = 32, subtile: int = 4, dtype: type = bfloat16
) -> ExternalFunction:
    """`(source, destination)` transposes each square block of `dim_n` rows of `dim_m` elements."""
    width = np.dtype(dtype).itemsize
    if subtile not in (4, 8) or width not in (1, 2, 4):
        raise misuse("transpose(): subtile must be 4 or 8, and an element 1, 2 or 4 bytes")
    # The shapes are those that mlir-aie's kernel takes, since that one runs on a chip.
    strip = max(subtile, min(dim_m, 128 // width // subtile))
    if min(dim_m, dim_n) <= 0 or dim_n % subtile or dim_m % strip or strip * width < 16:
        rule = f"dim_n must be a multiple of {subtile}, and dim_m of {max(strip, 16 // width)}"
        raise misuse(f"transpose(): {rule}")
    reference = partial(transpose_ref, dim_m=dim_m, dim_n=dim_n, subtile=subtile)
    return bind(
        f"transpose_{subtile}x{subtile}",
        "transpose.cc",
        [array(dim_m * dim_n, dtype)] * 2,
        *(f"-DDIM_m={dim_m}", f"-DDIM_n={dim_n}", f"-DBIT_WIDTH={8 * width}"),
        contract=contract_of("io", reference, Tolerance.exact()),
    )


def axpy_ref(x: NDArray[Any], y: NDArray[Any], a: float) -> NDArray[Any]:
    return np.asarray(np.multiply(x, a, dtype=np.float32) + np.asarray(y, np.float32))


def convert_copy_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(x, bfloat16)


def expand_ref(payload: NDArray[Any], *, tile_size: int, group_size: int) -> NDArray[Any]:
    packed, scales = np.split(np.atleast_2d(payload), [tile_size // 2], axis=-1)
    groups = np.stack([packed % 16, packed // 16], -1).reshape(-1, group_size)
    factors = scales.copy().view(bfloat16).astype(np.float32).reshape(-1, 1)
    return np.reshape(groups * factors, (-1, tile_size))


def transpose_ref(x: NDArray[Any], *, dim_m: int, dim_n: int, subtile: int) -> NDArray[Any]:
    return np.reshape(x, (-1, subtile, dim_m // subtile, subtile)).swapaxes(1, 3).reshape(x.shape)
