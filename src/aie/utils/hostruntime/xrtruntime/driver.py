"""The `pyxrt` that the runtime talks to: XRT's own, or the simulated one."""

from __future__ import annotations

import functools
import importlib
from typing import Any, NamedTuple

from tilewright.settings import Settings, current_settings
from tilewright.xrt.hardware import reason_to_simulate


class Driver(NamedTuple):
    pyxrt: Any
    device: Any


@functools.lru_cache(16)
def _opened(settings: Settings) -> Driver:
    name = "tilewright.xrt.pyxrt" if reason_to_simulate(settings) else "pyxrt"
    pyxrt = importlib.import_module(name)
    return Driver(pyxrt, pyxrt.device(0))


def current_driver() -> Driver:
    return _opened(current_settings())
