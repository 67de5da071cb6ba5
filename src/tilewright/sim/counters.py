"""Performance counters and timers. They are worked out from the engine's records, whenever one is
read or traced, from where they were last worked out."""

from __future__ import annotations

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tilewright.diagnostics import DesignError
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.protocol import MAX_RECORDS, Counter, Notice, NoticeKind
from tilewright.sim.signals import (
    NEVER,
    TIMER,
    Module,
    Signal,
    Signals,
    levels,
    read_records,
    union,
)
from tilewright.target import Tile, register_at
from tilewright.target.events import events
from tilewright.target.registers import Register, module_registers


class _Control(NamedTuple):
    """Events by their numbers, of which 0 never fires. `own` is the one that `threshold` fires."""

    start: int
    stop: int
    reset: int
    own: int
    threshold: int


class _Write(NamedTuple):
    time: int
    register: Register
    value: int


@dataclass
class _Count:
    """A counter as it stands at the cycle `until`."""

    until: int = 0
    value: int = 0
    is_running: bool = False
    fields: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    writes: list[_Write] = field(default_factory=list)  # those that are still to take effect
    fired: list[Signal] = field(default_factory=list)
    zeroed: list[int] = field(default_factory=lambda: [0])

    def pass_time(self, end: int, control: _Control, starts: bool, stops: bool) -> None:
        """With one event to start and stop it, it counts the cycles in which that fires."""
        begin, before = self.until, self.value
        counts_events = control.start == control.stop
        self.is_running = starts if counts_events else (self.is_running or starts) and not stops
        self.value = before + end - begin if self.is_running else max(before, 0)
        if not before < control.threshold <= self.value or not control.threshold:
            return
        first = begin + control.threshold - before
        times = np.array([first])
        if control.reset == control.own:  # The reset itself takes a cycle.
            times = np.arange(first, end + 1, control.threshold + 1)
            self.value = end - int(times[-1]) - 1
        elif control.stop == control.own:
            self.value, self.is_running = control.threshold, False
        self.fired.append(times)


class Counters:
    """Those of all the tiles in which any has been written."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._counts: dict[Module, dict[int, _Count]] = {}
        self._records, self._seen = read_records(b""), 0
        self._signals: Signals | None = None
        self._horizon = 0
        self._advancing: set[tuple[Module, int]] = set()
        self._unmodelled: dict[Tile, set[str]] = defaultdict(set)

    def attend(self, notice: Notice) -> None:
        tile, _ = self._engine.place_of(notice.agent)
        if notice.kind == NoticeKind.COUNTERS_WRITTEN:
            self._note_write(tile, notice.first, notice.second, notice.third)
        elif notice.kind == NoticeKind.COUNTERS_READ:
            self._publish(self._engine.tile_numbered(notice.first), notice.second)
        else:
            self._forget(tile)

    def _note_write(self, tile: Tile, offset: int, value: int, time: int) -> None:
        register = register_at(self._engine.device.kind(tile), offset)
        modules = Module.of_tile(self._engine, tile)
        for module in (each for each in modules if each not in self._counts):
            names = module_registers(module.name)
            numbers = [n for n in range(4) if f"Performance_Counter{n}" in names]
            self._counts[module] = {n: _Count() for n in (*numbers, TIMER)}
        if register is None:
            return
        for module in (each for each in modules if each.name == register.module):
            for count in self._counts[module].values():
                count.writes.append(_Write(time, register, value))
        if any(event for name, event in register.unpack(value).items() if name.endswith("_Event")):
            self._engine.record_for_counters()

    def _forget(self, tile: Tile) -> None:
        self._counts = {each: own for each, own in self._counts.items() if each.tile != tile}
        self._unmodelled.pop(tile, None)

    def _publish(self, tile: Tile, time: int) -> None:
        """Puts a tile's counts, as they stand at `time`, into their registers."""
        self.advance(time)
        if lacking := sorted(self._unmodelled[tile]):
            raise DesignError(
                f"the counters of tile {tile} are read, and one depends on {', '.join(lacking)}, "
                "which the simulator does not model",
                kind="unmodelled",
            )
        for module in Module.of_tile(self._engine, tile):
            registers = module_registers(module.name)
            for number, count in self._counts[module].items():
                name = "Timer_Low" if number == TIMER else f"Performance_Counter{number}"
                data = struct.pack("<Q", max(count.value, 0))[: 8 if number == TIMER else 4]
                self._engine.overwrite(tile, registers[name].offset, data)

    def end_run(self) -> None:
        """Before the engine drops its records, and lets all clocks meet at the latest."""
        times = (self._engine.state(agent).time for agent in self._engine.agents())
        self.advance(max([self._engine.counter(Counter.NOW), *times]))
        self._records, self._seen = read_records(b""), 0
        for count in (count for own in self._counts.values() for count in own.values()):
            count.fired, count.zeroed = [], count.zeroed[-1:]

    def advance(self, time: int) -> None:
        fresh = read_records(self._engine.records(self._seen))
        self._seen += len(fresh)
        records = np.concatenate([self._records, fresh])
        self._horizon = max(self._horizon, time)
        self._signals = Signals(self._engine, records, self._horizon, self.fired)
        for module, counts in self._counts.items():
            self._signals.unmodelled.clear()
            for number in counts:
                self._advance(module, number)
            self._unmodelled[module.tile] |= self._signals.unmodelled
            if self._seen == MAX_RECORDS:
                self._unmodelled[module.tile].add(f"events past a run's first {MAX_RECORDS:,}")
        self._records = records[records[:, 3] >= self._horizon]

    def fired(self, module: Module, number: int) -> Signal:
        """When a counter, or the timer, has reached its value in this run."""
        if module not in self._counts:
            return NEVER
        self._advance(module, number)
        times = np.concatenate([NEVER, *self._counts[module][number].fired])
        return union(times, times + 1)

    def timer_zero(self, module: Module, time: int) -> int:
        """The last cycle up to `time` at which a module's timer was reset."""
        zeroed = self._counts[module][TIMER].zeroed if module in self._counts else []
        return max((each for each in zeroed if each <= time), default=0)

    def _advance(self, module: Module, number: int) -> None:
        """One counter's event may drive another, so they are brought on as they are needed."""
        count = self._counts[module][number]
        if (module, number) in self._advancing:
            return
        self._advancing.add((module, number))
        count.writes.sort(key=lambda write: write.time)
        while count.writes and count.writes[0].time <= self._horizon:
            time, register, value = count.writes.pop(0)
            self._count_until(module, number, time)
            count.fields |= {register.name: value, **register.unpack(value)}
            if register.name == f"Performance_Counter{number}":
                count.value = value
            elif number == TIMER and register.unpack(value).get("Reset"):
                count.value = 0
                count.zeroed.append(count.until)
        self._count_until(module, number, self._horizon)
        self._advancing.remove((module, number))

    def _control(self, module: Module, number: int) -> _Control:
        fields = self._counts[module][number].fields
        names = events(self._engine.device.arch, module.name)
        if number == TIMER:
            value = fields["TimerTrigHigh"] << 32 | fields["TimerTrigLow"]
            own = names["TIMER_VALUE_REACHED"]
            return _Control(names["TRUE"], 0, fields["Reset_Event"], own, value)
        start, stop, reset = (fields[f"Cnt{number}_{e}_Event"] for e in ("Start", "Stop", "Reset"))
        own = names.get(f"PERF_CNT_{number}") or names[f"PERF_CNT{number}_EVENT"]
        return _Control(start, stop, reset, own, fields[f"Performance_Counter{number}_Event_Value"])

    def _count_until(self, module: Module, number: int, end: int) -> None:
        count, control = self._counts[module][number], self._control(module, number)
        if end <= count.until:
            return
        assert self._signals
        inputs = [
            NEVER if event == control.own else self._signals.event(module, event)
            for event in control[:3]
        ]
        edges = np.unique(np.clip(np.concatenate([[count.until, end], *inputs]), count.until, end))
        states = (levels(signal, edges[:-1]).tolist() for signal in inputs)
        for after, starts, stops, resets in zip(edges[1:].tolist(), *states, strict=True):
            count.pass_time(after, control, starts, stops)
            count.until = after
            if resets:
                count.value = 0
                count.zeroed.append(after - 1)
