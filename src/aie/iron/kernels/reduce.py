"""Kernels that fold a tile into one element. A result buffer is one 32-bit word."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, contract_of, dtype_name, integers
from aie.utils._tolerance import Tolerance

_MAX_OBJECT = "reduce_max.cc.o"
_MAX_SUFFIXES = {"int32": "", "bfloat16": "_bfloat16"}
_MOST_ARGMAX = 32767  # mlir-aie's kernel counts in 16 bits.


def _reduction(name: str, tile_size: int, dtype: type, vectorized: bool) -> ExternalFunction:
    allowed = _MAX_SUFFIXES if name == "max" else {"int32": ""}
    suffix = allowed[dtype_name(f"reduce_{name}", "dtype", dtype, allowed)]
    reference = {"add": reduce_add_ref, "min": reduce_min_ref, "max": reduce_max_ref}[name]
    return bind(
        f"reduce_{name}_{'vector' if vectorized else 'scalar'}{suffix}",
        f"reduce_{name}.cc",
        [array(tile_size, dtype), array(4 // np.dtype(dtype).itemsize, dtype), np.int32],
        shared_object=_MAX_OBJECT if name == "max" else None,
        contract=contract_of("ion", reference, Tolerance.exact(), tile_size, out_valid=1),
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
    contract = contract_of("iio", compute_max_ref, Tolerance.exact(), out_valid=1)
    symbol = f"compute_max{suffix}"
    return bind(symbol, "reduce_max.cc", [word] * 3, shared_object=_MAX_OBJECT, contract=contract)


def argmax(
    tile_size: int = 1024, dtype: type = np.int32, vectorized: bool = True
) -> ExternalFunction:
    """`(source, record, count, first_index)` gives the first greatest element, and its index."""
    suffix = _MAX_SUFFIXES[dtype_name("argmax", "dtype", dtype, _MAX_SUFFIXES)]
    if not 0 < tile_size <= _MOST_ARGMAX:
        raise misuse(f"argmax(): tile_size must be 1 to {_MOST_ARGMAX}, but is {tile_size}")
    return bind(
        f"argmax_{'vector' if vectorized else 'scalar'}{suffix}",
        "argmax.cc",
        [array(tile_size, dtype), array(2, np.int32), *integers(2)],
        contract=contract_of("ionp", argmax_ref, Tolerance.exact(), tile_size),
    )


def argmax_combine(dtype: type = np.int32) -> ExternalFunction:
    """`(a, b, record)` takes the better of two records that `argmax` made of such elements."""
    suffix = _MAX_SUFFIXES[dtype_name("argmax_combine", "dtype", dtype, _MAX_SUFFIXES)]

    def sample(random: np.random.Generator, calls: int) -> list[NDArray[Any]]:
        return list(argmax_ref(random.integers(-3, 3, (2, calls, 2)).astype(dtype)))

    reference = partial(argmax_combine_ref, dtype=dtype)
    contract = contract_of("iio", reference, Tolerance.exact(), sample=sample)
    return bind(f"argmax_combine{suffix}", "argmax.cc", [array(2, np.int32)] * 3, contract=contract)


def reduce_add_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.sum(x, axis=-1, keepdims=True, dtype=x.dtype))


def reduce_min_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.min(x, axis=-1, keepdims=True))


def reduce_max_ref(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.max(x, axis=-1, keepdims=True))


def compute_max_ref(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.maximum(a, b)[..., :1])


def argmax_ref(x: NDArray[Any], index_offset: int = 0) -> NDArray[Any]:
    is_whole = x.dtype.kind in "iu"
    keys = x.astype(np.int32) if is_whole else np.fmax(x.astype(np.float32), np.float32(-np.inf))
    places = keys.argmax(axis=-1, keepdims=True)
    greatest = np.take_along_axis(keys, places, -1).view(np.int32)
    return np.concatenate([greatest, places + index_offset], axis=-1).astype(np.int32)


def argmax_combine_ref(a: Any, b: Any, dtype: type = np.int32) -> NDArray[Any]:
    records = np.array([a, b], np.int32)
    kind = np.int32 if np.dtype(dtype).kind in "iu" else np.float32
    keys = np.array([records[..., 1], -records[..., 0].view(kind).astype(np.float64)])
    return np.asarray(np.where(np.lexsort(keys, axis=0)[0][..., None], records[1], records[0]))
