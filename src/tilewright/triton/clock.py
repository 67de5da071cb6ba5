"""The time that launches have spent on the device, as Triton's benchmarks read it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

_nanoseconds: ContextVar[int] = ContextVar("triton_device_time", default=0)


def advance(nanoseconds: int) -> None:
    _nanoseconds.set(_nanoseconds.get() + nanoseconds)


class Event:
    """Like `torch.cuda.Event`."""

    def __init__(self, enable_timing: bool = True) -> None:
        self.record()

    def record(self) -> None:
        self._device, self._host = _nanoseconds.get(), time.perf_counter_ns()

    def elapsed_time(self, end: Event) -> float:
        """In milliseconds. With no launch between the two, it is the time on the host."""
        return (end._device - self._device or end._host - self._host) / 1e6


def synchronize() -> None:
    """A launch returns only when it has ended."""


def measure(call: Callable[[], object], quantiles: Sequence[float] | None = None, **_: Any) -> Any:
    """Milliseconds for the autotuner. The first call loads the design."""
    call()
    start = Event()
    call()
    elapsed = start.elapsed_time(Event())
    return elapsed if quantiles is None else [elapsed] * len(quantiles)
