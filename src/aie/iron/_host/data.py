"""An argument of the runtime sequence: a buffer in host memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from aie._errors import misuse
from aie.dialects import memref
from aie.helpers import util
from aie.helpers.taplib import TensorAccessPattern
from aie.ir import MemRefType
from aie.ir._declared import NotResolvedError


class RuntimeData:
    __iter__ = None  # Slices do not make it a sequence.

    def __init__(self, arr_type: Any) -> None:
        self.arr_type = arr_type
        is_array = util.is_array_type(arr_type)
        self.shape = util.np_ndarray_type_get_shape(arr_type) if is_array else ()
        self.dtype = util.np_ndarray_type_get_dtype(arr_type) if is_array else arr_type
        self.is_scalar = not self.shape
        self.value: Any = None

    @property
    def op(self) -> Any:
        if self.value is None:
            raise NotResolvedError
        return self.value

    def default_tap(self) -> TensorAccessPattern:
        """Everything, in order."""
        rows, width = math.prod(self.shape[:-1]), self.shape[-1]
        return TensorAccessPattern(self.shape, 0, [1, 1, rows, width], [0, 0, width, 1])

    whole = cached_property(default_tap)

    def __getitem__(self, key: Any) -> TensorAccessPattern:
        """The `tap` of a transfer that moves this slice."""
        return TensorAccessPattern.from_slice(self.shape, key)

    def window(self, offset: int, shape: Sequence[int]) -> Any:
        """The elements from `offset` on as an array of `shape`, to pass to a Runtime's `call`."""
        if len(self.shape) != 1:
            raise misuse(f"a window is cut from an array of one dimension, not of {self.shape}")
        size = math.prod(shape)
        if min(shape, default=-1) < 0 or not 0 <= offset <= self.shape[0] - size:
            window = f"a window of the shape {tuple(shape)} at {offset}"
            raise misuse(f"{window} does not fit in {self.shape[0]} elements")
        part, type_ = memref.subview(self, [offset], [size], [1]), MemRefType(shape, self.op.dtype)
        strides, _ = type_.get_strides_and_offset()
        return memref.reinterpret_cast(type_, part, [], [], [], [0], shape, strides)
