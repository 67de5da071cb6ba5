"""Activation functions on tiles of 1024 bfloat16, and NumPy references to check them against."""

from __future__ import annotations

from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, require_fixed_tile


def _activation(
    name: str, symbol: str, tile_size: int, tiles: int, *scalars: Any
) -> ExternalFunction:
    require_fixed_tile(name, tile_size)
    types = [*[array(tile_size, bfloat16)] * tiles, *scalars]
    return bind(symbol, f"{name}.cc", types, shared_object=f"{symbol}.o")


def softmax(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count)`."""
    return _activation("softmax", "softmax_bf16", tile_size, 2, np.int32)


def gelu(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)`, in the form that uses tanh."""
    return _activation("gelu", "gelu_bf16", tile_size, 2)


def silu(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)`."""
    return _activation("silu", "silu_bf16", tile_size, 2)


def swiglu(tile_size: int = 1024) -> ExternalFunction:
    """`(x, w1, w2, result)` computes `x * w1 * silu(x * w2)`."""
    return _activation("swiglu", "swiglu_bf16", tile_size, 4)


def bf16_exp(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination)`."""
    return _activation("bf16_exp", "exp_bf16_1024", tile_size, 2)


def _precise(x: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(x, dtype=np.float32)


def relu_ref(x: NDArray[Any]) -> NDArray[Any]:
    return _precise(x).clip(min=0).astype(x.dtype)


def silu_ref(x: NDArray[Any]) -> NDArray[Any]:
    values = _precise(x)
    with np.errstate(over="ignore"):
        return np.asarray(values / (np.exp(-values) + 1), dtype=x.dtype)


def gelu_ref(x: NDArray[Any]) -> NDArray[Any]:
    values = _precise(x)
    gate = np.tanh(np.float32(np.sqrt(2 / np.pi)) * (values + 0.044715 * values**3))
    return np.asarray(values / 2 * (gate + 1), dtype=x.dtype)


def bf16_exp_ref(x: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.exp(_precise(x)), dtype=x.dtype)


def softmax_ref(x: NDArray[Any], *, tile_size: int = 1024) -> NDArray[Any]:
    """The softmax of each run of `tile_size` elements."""
    if x.size % tile_size:
        raise misuse(
            f"softmax_ref(): {x.size} elements are not a multiple of tile_size={tile_size}"
        )
    tiles = _precise(x).reshape(-1, tile_size)
    weights = np.exp(tiles - tiles.max(axis=1)[:, None])
    return np.asarray(weights / weights.sum(axis=1)[:, None], dtype=x.dtype).reshape(x.shape)
