"""Between NumPy's types and MLIR's. A design spells an array type `np.ndarray[shape, dtype]`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, get_args, get_origin

import numpy as np

from aie._errors import misuse, wrong_type
from aie.ir import IndexType, IntegerType, MemRefType, RankedTensorType, Type, Value, VectorType
from aie.ir._types import numpy_dtype
from aie.ir._values import literal_of

NpuDType: TypeAlias = Any
"""A NumPy scalar type, `bfloat16`, or one of the block types below."""


class _BlockFloat(np.generic):
    @classmethod
    def get(cls) -> Type:
        return Type(f'!aiex.bfp<"{cls.__name__}">')


class v8bfp16ebs8(_BlockFloat):
    """Eight numbers with one exponent, in 9 bytes."""


class v16bfp16ebs16(_BlockFloat):
    """Sixteen numbers with one exponent, in 17 bytes."""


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
    if isinstance(np_dtype, type) and issubclass(np_dtype, _BlockFloat):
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


def memref_type_to_np_dtype(memref_type: MemRefType) -> NpuDType:
    return mlir_type_to_np_dtype(memref_type.element_type)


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


def is_array_type(given: object) -> bool:
    return get_origin(given) is np.ndarray


def _parts(ndarray_type: Any) -> tuple[tuple[int, ...], NpuDType]:
    parts = get_args(ndarray_type) if is_array_type(ndarray_type) else ()
    shape, dtype = parts if len(parts) == 2 else (None, None)
    if not isinstance(shape, tuple) or not all(isinstance(n, int | np.integer) for n in shape):
        raise wrong_type(
            f"{ndarray_type!r} is not an array type with a shape of whole numbers",
            help="write it like np.ndarray[(16, 4), np.dtype[np.int32]]",
        )
    return shape, next(iter(get_args(dtype)), dtype)


def np_ndarray_type_get_shape(ndarray_type: Any) -> tuple[int, ...]:
    return _parts(ndarray_type)[0]


def np_ndarray_type_get_dtype(ndarray_type: Any) -> NpuDType:
    return _parts(ndarray_type)[1]


def np_ndarray_type_to_memref_type(ndarray_type: Any) -> MemRefType:
    shape, dtype = _parts(ndarray_type)
    if any(extent < 0 for extent in shape):
        raise misuse(f"the shape {shape} has a negative extent")
    return MemRefType(shape, np_dtype_to_mlir_type(dtype))


def array_type(shape: Iterable[int], dtype: NpuDType) -> Any:
    """`np.ndarray[shape, np.dtype[dtype]]`, for a shape and type held in variables."""
    kind = dtype.type if isinstance(dtype, np.dtype) else dtype
    return np.ndarray.__class_getitem__((tuple(shape), np.dtype.__class_getitem__(kind)))


def try_convert_np_type_to_mlir_type(input_type: Any) -> Any:
    if is_array_type(input_type):
        return np_ndarray_type_to_memref_type(input_type)
    numeric = isinstance(input_type, type) and issubclass(input_type, np.generic)
    if numeric or isinstance(input_type, np.dtype):
        return np_dtype_to_mlir_type(input_type)
    return input_type


def mlir_type(given: Any) -> Any:
    """Like `try_convert_np_type_to_mlir_type`, but what is no type is an error."""
    converted = try_convert_np_type_to_mlir_type(given)
    if not isinstance(converted, Type):
        raise wrong_type(
            f"{given!r} is not a type that the device knows",
            help="write a type like np.int32 or np.ndarray[(16, 4), np.dtype[np.int32]]",
        )
    return converted


def pack_pad_value(value: int, elem_bytes: int) -> int:
    """The 32-bit word in which every element is `value`."""
    if elem_bytes > 4:
        raise misuse(f"pad_value fills 32-bit words, so it cannot pad {elem_bytes}-byte elements")
    element = (int(value) % (1 << 8 * elem_bytes)).to_bytes(elem_bytes, "little")
    return int.from_bytes(element * (4 // elem_bytes), "little")


def single_elem_or_list_to_list(val: Any) -> list[Any]:
    return list(val) if isinstance(val, list | tuple) else [val]


def flatten_fn_args(args: Iterable[Any]) -> Iterator[Any]:
    for arg in args:
        if isinstance(arg, list | tuple | dict):
            yield from flatten_fn_args(arg.values() if isinstance(arg, dict) else arg)
        else:
            yield arg


def fold_constant_operand(operand: Any) -> int | None:
    number = literal_of(operand) if isinstance(operand, Value) else operand
    return None if number is None else int(number)
