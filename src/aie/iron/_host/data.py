"""An argument of the runtime sequence: a buffer in host memory."""

from __future__ import annotations

import math
from typing import Any

from aie.helpers import util
from aie.helpers.taplib import TensorAccessPattern
from aie.ir._declared import NotResolvedError


class RuntimeData:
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
