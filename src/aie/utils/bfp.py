"""bfp16 on the host. A block is a shared exponent and then eight signed mantissas, a byte each."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.helpers.util import v8bfp16ebs8

BLOCK, BLOCK_BYTES = 8, 9
_BIAS = 133


def is_bfp(dtype: Any) -> bool:
    return dtype is v8bfp16ebs8


def itemsize(dtype: Any) -> int:
    return BLOCK_BYTES if is_bfp(dtype) else int(np.dtype(dtype).itemsize)


def _in_blocks(values: NDArray[Any], size: int) -> NDArray[Any]:
    if not values.ndim or values.shape[-1] % size:
        raise misuse(f"bfp16 needs rows of whole blocks of {size}, but the shape is {values.shape}")
    return values.reshape(*values.shape[:-1], values.shape[-1] // size, size)


def encode(values: Any) -> NDArray[np.uint8]:
    """The bytes that a core makes of finite floats, along the last axis, when it rounds down."""
    blocks = _in_blocks(np.asarray(values, np.float32), BLOCK)
    own = (blocks.view(np.int32) >> 23) & 255
    shared = own.max(axis=-1, keepdims=True)
    mantissas = np.floor(np.ldexp(blocks.astype(np.float64) * (own > 0), _BIAS - shared))
    packed = np.concatenate([shared, mantissas.astype(np.int32)], axis=-1).astype(np.uint8)
    return np.asarray(packed.reshape(*blocks.shape[:-2], -1))


def decode(data: Any) -> NDArray[np.float32]:
    blocks = _in_blocks(np.asarray(data, np.uint8), BLOCK_BYTES)
    exponents, mantissas = blocks[..., :1].astype(np.int32), blocks[..., 1:].astype(np.int8)
    values = np.ldexp(mantissas.astype(np.float32), exponents - _BIAS)
    return np.asarray(values.reshape(*blocks.shape[:-2], -1))


def quantize(values: Any) -> NDArray[np.float32]:
    return decode(encode(values))
