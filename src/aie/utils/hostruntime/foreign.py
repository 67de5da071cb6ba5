"""NumPy arrays, PyTorch tensors and DLPack objects as the arguments of a design.

A device reaches only the driver's buffers. So each is copied into one, and back if it changed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse, wrong_type
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.hostruntime.torch_interop import _array_to_torch, as_numpy, is_torch
from aie.utils.tensor_factory import tensor


class Borrowed:
    """The user's own array. `name` is how a message speaks of it."""

    def __init__(self, given: Any, name: str) -> None:
        self._given, self._name = given, name
        try:
            self.array: NDArray[Any] = np.asarray(as_numpy(given))
        except (RuntimeError, BufferError) as error:
            advice = "move it to the CPU; bfloat16 by DLPack also needs PyTorch"
            raise wrong_type(f"the tensor {name} cannot be read: {error}", advice) from None
        if self.array.dtype.hasobject:
            raise wrong_type(f"the tensor {name} holds Python objects", "give it a numeric dtype")

    def differs_from(self, result: NDArray[Any]) -> bool:
        """By their bits, so that a NaN equals itself. Refuses what could not take the result."""
        before = np.ascontiguousarray(self.array, result.dtype)
        if np.array_equal(before.reshape(-1).view(np.uint8), result.reshape(-1).view(np.uint8)):
            return False
        if not self.array.flags.writeable:
            message = f"the tensor {self._name} is read-only, and the run has a result for it"
            raise misuse(message, help="pass a writable array")
        return True

    def take(self, result: NDArray[Any]) -> None:
        if is_torch(self._given):  # The array is only a copy of a strided tensor.
            self._given.detach().copy_(_array_to_torch(result))
        else:
            self.array[...] = result


def stage(
    arguments: list[Any], name: Callable[[int], str]
) -> dict[int, tuple[Borrowed, NpuTensor]]:
    """Replaces the foreign arrays in `arguments` by tensors. One that is given twice stays one."""
    staged: dict[int, tuple[Borrowed, NpuTensor]] = {}
    by_identity: dict[int, tuple[Borrowed, NpuTensor]] = {}
    for position, given in enumerate(arguments):
        if isinstance(given, NpuTensor) or not hasattr(given, "__dlpack__"):
            continue
        if id(given) not in by_identity:
            borrowed = Borrowed(given, name(position))
            by_identity[id(given)] = borrowed, tensor(borrowed.array)
        staged[position] = by_identity[id(given)]
        arguments[position] = staged[position][1]
    return staged


def hand_back(results: Iterable[tuple[Borrowed, Any]]) -> None:
    """All are compared before any is written, since two may be views of one array."""
    arrays = [(borrowed, np.asarray(result)) for borrowed, result in results]
    for borrowed, array in [pair for pair in arrays if pair[0].differs_from(pair[1])]:
        borrowed.take(array)
