"""The MLIR type of a NumPy type, or of a number or array, and the way back."""

from __future__ import annotations

from typing import Any, TypeAlias, TypeGuard

import numpy as np

from aie._errors import wrong_type
from aie.ir._types import (
    IndexType,
    IntegerType,
    MemRefType,
    RankedTensorType,
    Type,
    VectorType,
    numpy_dtype,
)

NpuDType: TypeAlias = Any
"""A NumPy scalar type, `bfloat16`, or one of the block types below."""


class _BlockFloat(np.generic):
    block_size: int
    block_bytes: int

    @classmethod
    def get(cls) -> Type:
        return Type(f'!aiex.bfp<"{cls.__name__}">')


class v8bfp16ebs8(_BlockFloat):
    """Eight numbers with one exponent."""

    block_size, block_bytes = 8, 9


class v16bfp16ebs16(_BlockFloat):
    """Sixteen numbers with one exponent."""

    block_size, block_bytes = 16, 17


def is_block_float(dt: object) -> TypeGuard[type[_BlockFloat]]:
    return isinstance(dt, type) and issubclass(dt, _BlockFloat)


_SPELLINGS = {"bool": "i1", "bfloat16": "bf16", "uint64": "index"} | {
    f"{name}{bits}": f"{prefix}{bits}"
    for name, prefix, widths in (
        ("int", "i", (8, 16, 32, 64)),
        ("uint", "ui", (8, 16, 32)),
        ("float", "f", (16, 32, 64)),
    )
    for bits in widths
}
_TYPES = {name: Type.parse(text) for name, text in _SPELLINGS.items()}


def np_dtype_to_mlir_type(np_dtype: NpuDType) -> Type:
    if is_block_float(np_dtype):
        return np_dtype.get()
    try:
        return _TYPES[np.dtype(np_dtype).name]
    except (KeyError, TypeError):
        known = ", ".join(_TYPES)
        raise wrong_type(
            f"the device has no type for {np_dtype!r}", f"use one of {known}"
        ) from None


def mlir_type_to_np_dtype(mlir_type: Type) -> NpuDType:
    blocks = {kind.get(): kind for kind in _BlockFloat.__subclasses__()}
    if isinstance(mlir_type, IndexType):
        return np.uintp
    return blocks.get(mlir_type) or numpy_dtype(mlir_type).type


def infer_mlir_type(py_val: Any, memref: bool = False, vector: bool = False) -> Type:
    """Python numbers get 32 bits if they fit."""
    if isinstance(py_val, np.ndarray):
        shaped = MemRefType if memref else VectorType if vector else RankedTensorType
        return shaped(py_val.shape, np_dtype_to_mlir_type(py_val.dtype))
    if isinstance(py_val, np.generic | bool):
        return np_dtype_to_mlir_type(type(py_val))
    if isinstance(py_val, int):
        return IntegerType(32 if -(1 << 31) <= py_val < 1 << 32 else 64)
    if isinstance(py_val, float):
        too_large = float(np.finfo(np.float32).max) < abs(py_val) < np.inf
        return _TYPES["float64" if too_large else "float32"]
    raise wrong_type(f"{py_val!r} is neither a number nor an array")
