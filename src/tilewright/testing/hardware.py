"""Whether designs run on a real NPU or on the simulator."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

from tilewright.xrt import PYXRT_FOLDER

_HARDWARE_BACKENDS = ("native", "peano")


def reason_to_simulate() -> str | None:
    """Why no real NPU is used, or None if one is."""
    if device := os.environ.get("TILEWRIGHT_DEVICE"):
        return f"TILEWRIGHT_DEVICE is {device}"
    if os.environ.get("TILEWRIGHT_BACKEND") not in _HARDWARE_BACKENDS:
        return "core code is compiled for this computer, which an NPU cannot run"
    spec = importlib.util.find_spec("pyxrt")
    if spec is None or Path(spec.origin or "").parent == PYXRT_FOLDER:
        return "XRT's pyxrt is not installed"
    return None
