"""PyTorch's tensors as NumPy arrays over the same memory."""

from __future__ import annotations

import contextlib
import gc
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from tilewright.triton.pointers import Array


def storage_bytes(storage: Any) -> Array:
    """Not by way of `Tensor.numpy`, after which PyTorch refuses to resize the storage."""
    if not storage.nbytes():
        return np.empty(0, np.uint8)
    layout = {"data": (storage.data_ptr(), False), "shape": (storage.nbytes(),), "typestr": "|u1"}
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"version": 3}, owner=storage))


def live_storages() -> dict[str, Array]:
    """Those of all tensors on the CPU that Python holds. PyTorch keeps no list of them."""
    torch, found = sys.modules.get("torch"), {}
    plain = (torch.Tensor, torch.nn.Parameter) if torch else ()
    for tensor in (each for each in (gc.get_objects() if plain else ()) if type(each) in plain):
        with contextlib.suppress(RuntimeError):  # Sparse and traced tensors have no storage.
            if tensor.is_cpu and (storage := tensor.untyped_storage()).data_ptr():
                found[f"tensor at {storage.data_ptr():#x}"] = storage_bytes(storage)
    return found
