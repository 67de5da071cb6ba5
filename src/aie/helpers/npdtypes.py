"""The helpers for types that speak of NumPy alone."""

from aie.helpers.taplib.utils import ceildiv
from aie.helpers.util import (
    NpuDType,
    np_ndarray_type_get_dtype,
    np_ndarray_type_get_shape,
    pack_pad_value,
    single_elem_or_list_to_list,
)
from aie.ir._numpy import is_block_float, v8bfp16ebs8, v16bfp16ebs16

__all__ = [
    "NpuDType",
    "ceildiv",
    "is_block_float",
    "np_ndarray_type_get_dtype",
    "np_ndarray_type_get_shape",
    "pack_pad_value",
    "single_elem_or_list_to_list",
    "v8bfp16ebs8",
    "v16bfp16ebs16",
]
