"""Sharing memory between NumPy and PyTorch or DLPack, also for the types of ml_dtypes."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray


def as_numpy(given: Any) -> Any:
    """The array behind a PyTorch tensor or another library's, and anything else as it is."""
    if is_torch(given):
        return _torch_to_array(given)
    is_ours = isinstance(given, np.ndarray) or hasattr(given, "torch_view")
    return given if is_ours or not hasattr(given, "__dlpack__") else _from_dlpack(given)


def is_torch(given: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(given, torch.Tensor)


def _from_dlpack(given: Any) -> NDArray[Any]:
    try:
        return np.from_dlpack(given)
    except (RuntimeError, BufferError):  # NumPy reads no bfloat16, and no other device's memory.
        if find_spec("torch") is None:
            raise
    import torch

    return _torch_to_array(torch.from_dlpack(given))


def _array_to_torch(array: NDArray[Any]) -> Any:
    import torch

    if not hasattr(ml_dtypes, array.dtype.name):
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"int{8 * array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def _torch_to_array(tensor: Any) -> NDArray[Any]:
    import torch

    tensor = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(ml_dtypes, name):
        return np.asarray(tensor.numpy())
    bits = tensor.view(getattr(torch, f"int{8 * tensor.element_size()}"))
    return np.asarray(bits.numpy().view(getattr(ml_dtypes, name)))
