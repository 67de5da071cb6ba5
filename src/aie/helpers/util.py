"""Between NumPy's types and MLIR's. A design spells an array type `np.ndarray[shape, dtype]`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin

import numpy as np
from ml_dtypes import bfloat16 as bfloat16  # Programs rely on NumPy knowing it by name after this.

from aie._errors import misuse, wrong_type
from aie.ir import MemRefType, Type, Value
from aie.ir._numpy import NpuDType as NpuDType
from aie.ir._numpy import infer_mlir_type as infer_mlir_type
from aie.ir._numpy import mlir_type_to_np_dtype as mlir_type_to_np_dtype
from aie.ir._numpy import np_dtype_to_mlir_type as np_dtype_to_mlir_type
from aie.ir._numpy import v8bfp16ebs8 as v8bfp16ebs8
from aie.ir._numpy import v16bfp16ebs16 as v16bfp16ebs16
from aie.ir._values import literal_of


def memref_type_to_np_dtype(memref_type: MemRefType) -> NpuDType:
    return mlir_type_to_np_dtype(memref_type.element_type)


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
