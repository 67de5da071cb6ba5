"""Whether designs run on a real NPU or on the simulator."""

from __future__ import annotations

import importlib.util
from pathlib import Path

from tilewright.settings import Settings
from tilewright.xrt import PYXRT_FOLDER

_HARDWARE_BACKENDS = ("native", "peano")


def reason_to_simulate(settings: Settings) -> str | None:
    """Why no real NPU is used, or None if one is."""
    if settings.device:
        return f"TILEWRIGHT_DEVICE is {settings.device}"
    if settings.backend not in _HARDWARE_BACKENDS:
        return "core code is compiled for this computer, which an NPU cannot run"
    spec = importlib.util.find_spec("pyxrt")
    if spec is None or Path(spec.origin or "").parent == PYXRT_FOLDER:
        return "XRT's pyxrt is not installed"
    return None
