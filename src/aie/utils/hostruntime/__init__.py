"""Running compiled designs: tensors, runtimes, and the choice of device."""

from __future__ import annotations

from typing import Any

import numpy as np

from aie.utils.hostruntime.selection import set_current_device
from aie.utils.hostruntime.tensor_class import NpuTensor, Tensor

__all__ = ["NpuTensor", "Tensor", "bfloat16_safe_allclose", "set_current_device"]


def bfloat16_safe_allclose(dtype: Any, arr1: Any, arr2: Any) -> bool:
    """`np.allclose`, also for bfloat16, which NumPy cannot mix with its tolerances."""
    wide = np.float32 if np.dtype(dtype).name == "bfloat16" else None
    return bool(np.allclose(np.asarray(arr1, wide), np.asarray(arr2, wide)))
