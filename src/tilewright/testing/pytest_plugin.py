"""The `npu` fixture for pytest."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import pytest


def _forget_chosen_device() -> None:
    if utils := sys.modules.get("aie.utils"):
        utils.set_current_device(None)


@pytest.fixture(params=["npu1", "npu2"])
def npu(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    """Runs the test once on each simulated device, and gives that device's name."""
    monkeypatch.setenv("TILEWRIGHT_DEVICE", request.param)
    monkeypatch.setenv("NPU2", str(int(request.param == "npu2")))
    _forget_chosen_device()
    yield request.param
    _forget_chosen_device()
