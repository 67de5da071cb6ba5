"""The bytes behind a tensor and its views, and when they must be synchronised with a device.

NumPy arrays handed to the user can be written at any time, and should show a run's results. So
while one is alive the bytes are synchronised around every run; otherwise only on demand.
"""

from __future__ import annotations

import weakref

import numpy as np
from numpy.typing import NDArray

COHERENCE_GRANULE = 64
"""Cache maintenance works on whole lines, so two views must not share one."""


class Storage:
    """Memory that only the host sees. A subclass adds the device's side."""

    def __init__(self, memory: memoryview) -> None:
        self._memory = memory
        self._lent: weakref.ref[NDArray[np.uint8]] | None = None
        self._host_is_newer = True
        self._device_is_newer = False
        self._on_cpu: list[tuple[int, int]] = []
        self.shared_with_user = False
        """The user has the driver's buffer, so runs may happen that this object never sees."""

    def _push(self) -> None:
        """Makes the host's bytes visible to the device."""

    def _pull(self) -> None:
        """Makes the device's bytes visible to the host."""

    def _lent_array(self) -> NDArray[np.uint8] | None:
        return self._lent() if self._lent else None

    def host_bytes(self) -> NDArray[np.uint8]:
        """The current bytes, writable. Every NumPy view of the result keeps the result alive."""
        if self._device_is_newer:
            self._pull()
            self._device_is_newer = False
        self._host_is_newer = True
        array = self._lent_array()
        if array is None:
            array = np.frombuffer(self._memory, np.uint8)
            self._lent = weakref.ref(array)
        return array

    def give_to_device(self) -> None:
        if self._host_is_newer:
            self._push()
            self._host_is_newer = self._lent_array() is not None

    def note_device_write(self) -> None:
        if self._lent_array() is None:
            self._device_is_newer, self._host_is_newer = True, False
        else:
            self._pull()

    def side_of(self, start: int, end: int) -> str:
        """Which of "cpu" and "npu" was last given these bytes; "cpu" if it has any of them."""
        return "cpu" if any(lo < max(end, 1) and start < hi for lo, hi in self._on_cpu) else "npu"

    def assign(self, start: int, end: int, side: str) -> None:
        end = max(end, 1)
        if self._on_cpu:
            rest = [(lo, min(hi, start)) for lo, hi in self._on_cpu]
            rest += [(max(lo, end), hi) for lo, hi in self._on_cpu]
            self._on_cpu = [(lo, hi) for lo, hi in rest if lo < hi]
        if side == "cpu":
            self._on_cpu.append((start, end))
