"""The `pyxrt` that the runtime talks to: XRT's own, or the simulated one."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from tilewright.settings import Settings, current_settings
from tilewright.xrt.hardware import choose_device


class Driver(NamedTuple):
    pyxrt: Any
    device: Any
    is_chip: bool


@functools.lru_cache(16)
def _opened(settings: Settings) -> Driver:
    choice = choose_device(settings)
    return Driver(choice.pyxrt, choice.pyxrt.device(0), choice.is_chip)


def current_driver() -> Driver:
    return _opened(current_settings())
