"""Making tensors of the current tensor class. `NpuTensor` documents the arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from aie._errors import wrong_type
from aie.helpers.taplib.utils import ceildiv as ceildiv
from aie.utils.hostruntime.selection import chosen
from aie.utils.hostruntime.selection import set_tensor_class as set_tensor_class
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.hostruntime.torch_interop import as_numpy
from aie.utils.hostruntime.xrtruntime.tensor import XRTTensor


def tensor_class() -> type[NpuTensor]:
    return chosen().tensor_class or XRTTensor


def tensor(shape_or_data: Any, dtype: Any = None, *args: Any, **options: Any) -> NpuTensor:
    """A tensor of the shape that a tuple gives, or else with a copy of the data."""
    shape_or_data = as_numpy(shape_or_data)
    if isinstance(shape_or_data, np.ndarray) and dtype and shape_or_data.dtype != np.dtype(dtype):
        raise wrong_type(
            f"the array's dtype {shape_or_data.dtype} does not match dtype={np.dtype(dtype)}",
            help="convert it with .astype(...), or leave dtype out",
        )
    return tensor_class()(shape_or_data, dtype, *args, **options)


def zeros(*size: Any, **options: Any) -> NpuTensor:
    return tensor_class().zeros(*size, **options)


def ones(*size: Any, **options: Any) -> NpuTensor:
    return tensor_class().ones(*size, **options)


def full(size: Any, fill_value: Any, **options: Any) -> NpuTensor:
    return tensor_class().full(size, fill_value, **options)


def zeros_like(other: Any, *args: Any, **options: Any) -> NpuTensor:
    return tensor_class().zeros_like(other, *args, **options)


def rand(*size: Any, **options: Any) -> NpuTensor:
    return tensor_class().rand(*size, **options)


def randint(low: int, high: int, size: Any, **options: Any) -> NpuTensor:
    return tensor_class().randint(low, high, size, **options)


def arange(*bounds: float, **options: Any) -> NpuTensor:
    return tensor_class().arange(*bounds, **options)


def npu_runtime_folds_ddr_addr_offset() -> bool:
    return tensor_class().FOLDS_DDR_ADDR_OFFSET
