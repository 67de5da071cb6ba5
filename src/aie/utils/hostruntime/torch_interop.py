"""Sharing memory between NumPy and PyTorch, also for the types that NumPy gets from ml_dtypes."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_numpy(given: Any) -> Any:
    """The array behind a PyTorch tensor, and anything else as it is."""
    torch = sys.modules.get("torch")
    return _torch_to_array(given) if torch and isinstance(given, torch.Tensor) else given


def _array_to_torch(array: NDArray[Any]) -> Any:
    import ml_dtypes
    import torch

    if not hasattr(ml_dtypes, array.dtype.name):
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"int{8 * array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def _torch_to_array(tensor: Any) -> NDArray[Any]:
    import ml_dtypes
    import torch

    tensor = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(ml_dtypes, name):
        return np.asarray(tensor.numpy())
    bits = tensor.view(getattr(torch, f"int{8 * tensor.element_size()}"))
    return np.asarray(bits.numpy().view(getattr(ml_dtypes, name)))
