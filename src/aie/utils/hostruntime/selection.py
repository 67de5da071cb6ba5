"""The process's current device, runtime and tensor class, which the API leaves implicit."""

from __future__ import annotations

import os
import sys
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from aie._errors import misuse
from aie.utils.hostruntime.tensor_class import NpuTensor

if TYPE_CHECKING:
    from aie.iron.device import Device
    from aie.utils.hostruntime.xrtruntime.hostruntime import CachedXRTRuntime


@dataclass
class _Selection:
    """Not a context variable: a choice made in the main thread must hold in the others."""

    device: Device | None = None
    tensor_class: type[NpuTensor] | None = None
    runtimes: dict[str | None, CachedXRTRuntime] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


_selection = _Selection()


def default_runtime() -> CachedXRTRuntime:
    """The one assigned to `aie.utils.DefaultNPURuntime`, or else that of the device now named."""
    assigned: CachedXRTRuntime | None = vars(sys.modules["aie.utils"]).get("DefaultNPURuntime")
    if assigned is not None:
        return assigned
    name = os.environ.get("TILEWRIGHT_DEVICE")
    if runtime := _selection.runtimes.get(name):
        return runtime
    with _selection.lock:
        if name not in _selection.runtimes:
            from aie.utils.hostruntime.xrtruntime.hostruntime import CachedXRTRuntime

            _selection.runtimes[name] = CachedXRTRuntime()
        return _selection.runtimes[name]


def cleanup_npu_runtime() -> None:
    """Releases every cached context. Designs load again when they next run."""
    assigned = vars(sys.modules["aie.utils"]).get("DefaultNPURuntime")
    for runtime in filter(None, [assigned, *_selection.runtimes.values()]):
        runtime.cleanup()


def set_current_device(device: Device | None) -> None:
    """Makes designs target `device`; None goes back to the device that the runtime has."""
    _selection.device = device


def get_current_device(*, probe_runtime: bool = True) -> Device | None:
    if _selection.device is None and probe_runtime:
        return default_runtime().device()
    return _selection.device


def ensure_current_device(*, probe_runtime: bool = True) -> Device | None:
    """Like `get_current_device`, and keeps the answer as the choice."""
    _selection.device = get_current_device(probe_runtime=probe_runtime)
    return _selection.device


def set_tensor_class(cls: type[NpuTensor]) -> None:
    if not (isinstance(cls, type) and issubclass(cls, NpuTensor)):
        raise misuse(f"a tensor class must inherit from NpuTensor, and {cls!r} does not")
    _selection.tensor_class = cls


def tensor_class() -> type[NpuTensor]:
    if _selection.tensor_class is None:
        from aie.utils.hostruntime.xrtruntime.tensor import XRTTensor

        _selection.tensor_class = XRTTensor
    return _selection.tensor_class
