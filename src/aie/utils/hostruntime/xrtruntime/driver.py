"""Which `pyxrt` the runtime talks to."""

from __future__ import annotations

import importlib
import os
from typing import Any

_HARDWARE_BACKENDS = ("native", "peano")


def _choose() -> Any:
    """A real NPU is used only if designs are built for one and no simulated device is named."""
    for_hardware = os.environ.get("TILEWRIGHT_BACKEND") in _HARDWARE_BACKENDS
    if for_hardware and not os.environ.get("TILEWRIGHT_DEVICE"):
        try:
            installed = importlib.import_module("pyxrt")
            installed.device(0)
        except (ImportError, RuntimeError):
            pass
        else:
            return installed
    return importlib.import_module("tilewright.xrt.pyxrt")


pyxrt = _choose()
