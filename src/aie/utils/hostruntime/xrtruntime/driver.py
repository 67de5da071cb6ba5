"""The `pyxrt` that the runtime talks to: XRT's own, or the simulated one."""

import importlib
from typing import Any

from tilewright.settings import current_settings
from tilewright.xrt.hardware import reason_to_simulate

pyxrt: Any = importlib.import_module(
    "tilewright.xrt.pyxrt" if reason_to_simulate(current_settings()) else "pyxrt"
)
