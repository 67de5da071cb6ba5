"""Kernels that fold a tile into one element. A result buffer is one 32-bit word."""

from __future__ import annotations

import numpy as np

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, dtype_name

_MAX_OBJECT = "reduce_max.cc.o"
_MAX_SUFFIXES = {"int32": "", "bfloat16": "_bfloat16"}


def _reduction(name: str, tile_size: int, dtype: type, vectorized: bool) -> ExternalFunction:
    allowed = _MAX_SUFFIXES if name == "max" else {"int32": ""}
    suffix = allowed[dtype_name(f"reduce_{name}", "dtype", dtype, allowed)]
    return bind(
        f"reduce_{name}_{'vector' if vectorized else 'scalar'}{suffix}",
        f"reduce_{name}.cc",
        [array(tile_size, dtype), array(4 // np.dtype(dtype).itemsize, dtype), np.int32],
        shared_object=_MAX_OBJECT if name == "max" else None,
    )


def reduce_add(
    tile_size: int = 1024, dtype: type = np.int32, vectorized: bool = True
) -> ExternalFunction:
    """`(source, result, count)` sums int32."""
    return _reduction("add", tile_size, dtype, vectorized)


def reduce_min(
    tile_size: int = 1024, dtype: type = np.int32, vectorized: bool = True
) -> ExternalFunction:
    """`(source, result, count)` finds the least int32."""
    return _reduction("min", tile_size, dtype, vectorized)


def reduce_max(
    tile_size: int = 1024, dtype: type = np.int32, vectorized: bool = True
) -> ExternalFunction:
    """`(source, result, count)` finds the greatest int32 or bfloat16."""
    return _reduction("max", tile_size, dtype, vectorized)


def compute_max(dtype: type = np.int32) -> ExternalFunction:
    """`(a, b, result)` takes the greater of two results of `reduce_max`."""
    suffix = _MAX_SUFFIXES[dtype_name("compute_max", "dtype", dtype, _MAX_SUFFIXES)]
    word = array(4 // np.dtype(dtype).itemsize, dtype)
    return bind(f"compute_max{suffix}", "reduce_max.cc", [word] * 3, shared_object=_MAX_OBJECT)
