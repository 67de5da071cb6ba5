"""Runs control code without an array, to find the hangs that it causes by itself."""

from __future__ import annotations

from collections.abc import Container

from tilewright.formats.cert.pages import PagedCode
from tilewright.sim.control_code.buses import IdealBus
from tilewright.sim.control_code.jobs import run_control_code
from tilewright.target import Device


def check_control_code(code: PagedCode, device: Device, scalars: Container[int] = ()) -> None:
    """Once undisturbed, and once preempted at every point. `scalars` are not buffers."""
    for preempt in (False, True):
        run_control_code(code, device, IdealBus(scalars), preempt=preempt)
