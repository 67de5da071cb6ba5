"""Keeps the tests' code out of the user's cache, and the user's settings out of the tests."""

import os
import signal
import sys
from pathlib import Path

import pytest

for name in [name for name in os.environ if name.startswith("TILEWRIGHT_")]:
    del os.environ[name]
os.environ["NPU_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache" / "npu")
# Under Wine, the WMI query behind `platform.machine()` aborts; without it Python asks elsewhere.
sys.modules.setdefault("_wmi", None)


@pytest.fixture(autouse=True, scope="module")
def free_contexts():
    """The runtime's cache would hold all of a device's few contexts against later modules."""
    yield
    if utils := sys.modules.get("aie.utils"):
        utils.cleanup_npu_runtime()


@pytest.fixture
def interruptible():
    """A process that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
