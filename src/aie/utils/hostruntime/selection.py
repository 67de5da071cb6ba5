"""The device and the tensor class that a program has chosen, which the API leaves implicit."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from aie._errors import misuse
from aie.utils.hostruntime.tensor_class import NpuTensor

if TYPE_CHECKING:
    from aie.iron.device import Device


@dataclass(eq=False, repr=False)
class Choices:
    device: Device | None = None
    tensor_class: type[NpuTensor] | None = None


# The default is the main thread's. It holds in every thread that has made no choice of its own.
_choices: ContextVar[Choices] = ContextVar("choices", default=Choices())  # noqa: B039


def chosen() -> Choices:
    return _choices.get()


def _own_choices() -> Choices:
    if threading.current_thread() is not threading.main_thread():
        _choices.set(replace(chosen()))
    return chosen()


@dataclass(eq=False, repr=False)
class DeviceSelection(AbstractContextManager["DeviceSelection"]):
    previous: Device | None

    def __exit__(self, *details: object) -> None:
        _own_choices().device = self.previous


def set_current_device(device: Device | None) -> DeviceSelection:
    """Makes designs target `device`; None goes back to the device that the runtime has.

    In a `with`, the choice ends with the block.
    """
    selection, _own_choices().device = DeviceSelection(chosen().device), device
    return selection


def set_tensor_class(cls: type[NpuTensor]) -> None:
    if not (isinstance(cls, type) and issubclass(cls, NpuTensor)):
        raise misuse(f"a tensor class must inherit from NpuTensor, and {cls!r} does not")
    _own_choices().tensor_class = cls
