"""Ends runs that keep this computer busy while their instruction stream stands still."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from tilewright.diagnostics import Diagnostic
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.protocol import Counter, Slot, Wait
from tilewright.sim.findings import notices

if TYPE_CHECKING:
    from tilewright.sim.findings.names import Names

_FIRST_SEARCH = 1.0  # seconds without progress, before looking for a deadlock among the busy
_EMULATED_IN_A_SECOND = 10_000_000  # cycles of one core, at the least


class Watchdog:
    def __init__(self, engine: Engine, limit: float) -> None:
        self._engine, self._limit = engine, limit
        self._restart()

    def _restart(self) -> None:
        self._progress = self._engine.counter(Counter.PROGRESS)
        self._clock, self._cycle = time.monotonic(), self._engine.counter(Counter.NOW)
        self._next_search = _FIRST_SEARCH

    def look(self, names: Callable[[], Names]) -> Diagnostic | None:
        """Called whenever the engine pauses."""
        if self._engine.counter(Counter.PROGRESS) != self._progress:
            self._restart()
        stalled = time.monotonic() - self._clock
        if stalled > self._next_search:
            from tilewright.sim.findings.deadlock import explain_deadlock
            from tilewright.sim.findings.waits import WaitGraph

            self._next_search *= 2
            if WaitGraph(names()).is_hopeless():
                return explain_deadlock(names())
        if not self._limit or stalled < self._limit:
            return None
        if (core := self._spinning_core(names())) is not None:
            return notices.spinning_core(names(), core, self._limit)
        cycles = self._engine.counter(Counter.NOW) - self._cycle
        seconds = cycles / self._engine.timing.clock
        if seconds > notices.DRIVER_TIMEOUT and stalled > 2 * self._limit:
            return notices.endless_run(names(), 2 * self._limit)
        return None

    def _spinning_core(self, names: Names) -> int | None:
        engine = self._engine
        cores = {a: engine.state(a) for a in engine.agents() if engine.place_of(a)[1] == Slot.CORE}
        alone = {agent: s.alone for agent, s in cores.items() if s.wait == Wait.NOTHING}
        # Cores that spin together share this computer's time, and the engine takes some of it.
        if sum(alone.values()) <= 0.8e9 * self._limit:
            return None
        agent = max(alone, key=alone.__getitem__)
        # Many emulated cores take that long over honest work, so there the cycles must agree.
        if machine := names.machines.get(engine.place_of(agent)[0]):
            cycles = machine.status.now - machine.status.last_lock_or_stream
            if cycles < _EMULATED_IN_A_SECOND * self._limit and alone[agent] < 1e9 * self._limit:
                return None
        return agent
