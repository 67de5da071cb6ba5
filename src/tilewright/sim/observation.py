"""The hook by which a tool looks into every array that runs inside a block."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilewright.sim.engine.protocol import Notice
    from tilewright.sim.findings.names import Names


class Observer:
    """The engine stands still during each call."""

    def configured(self, names: Names) -> None:
        """The design may be a new one. Nothing is watched until an observer asks the engine."""

    def began(self, names: Names) -> None:
        """A run is about to start."""

    def noticed(self, notice: Notice) -> None:
        """Of a lock or a channel that any observer watches."""

    def ended(self, names: Names, cycles: int) -> None:
        """A run has finished, without an error."""


_observers: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())


def observers() -> tuple[Observer, ...]:
    return _observers.get()


@contextlib.contextmanager
def observing(observer: Observer) -> Iterator[None]:
    token = _observers.set((*_observers.get(), observer))
    try:
        yield
    finally:
        _observers.reset(token)
