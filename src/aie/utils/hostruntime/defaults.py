"""The runtime and the device that a program gets when it names none."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING

from aie.utils.hostruntime.selection import chosen, set_current_device
from tilewright.settings import Settings, current_settings

if TYPE_CHECKING:
    from aie.iron.device import Device
    from aie.utils.hostruntime.xrtruntime.hostruntime import CachedXRTRuntime


@functools.lru_cache(16)
def _runtime_for(settings: Settings) -> CachedXRTRuntime:
    """A context keeps the settings that it was made under, so other settings need other ones."""
    from aie.utils.hostruntime.xrtruntime.hostruntime import CachedXRTRuntime

    return CachedXRTRuntime()


def _assigned_runtime() -> CachedXRTRuntime | None:
    return vars(sys.modules["aie.utils"]).get("DefaultNPURuntime")


def default_runtime() -> CachedXRTRuntime:
    """The one assigned to `aie.utils.DefaultNPURuntime`, or else that of the current settings."""
    return _assigned_runtime() or _runtime_for(current_settings())


def cleanup_npu_runtime() -> None:
    """Releases every cached context. Designs load again when they next run."""
    from aie.utils.hostruntime.xrtruntime.hostruntime import CachedXRTRuntime

    for runtime in filter(None, [_assigned_runtime(), *CachedXRTRuntime.instances]):
        runtime.cleanup()


def detect_npu_device() -> Device:
    """The NPU that designs run on, whatever device they are being built for."""
    return default_runtime().device()


def get_current_device(*, probe_runtime: bool = True) -> Device | None:
    device = chosen().device
    return default_runtime().device() if device is None and probe_runtime else device


def ensure_current_device(*, probe_runtime: bool = True) -> Device | None:
    """Like `get_current_device`, and keeps the answer as the choice."""
    set_current_device(device := get_current_device(probe_runtime=probe_runtime))
    return device
