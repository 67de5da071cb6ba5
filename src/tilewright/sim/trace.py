"""The trace units. They encode what has happened whenever the array comes to rest, and their
packets then take the configured route like any others. So tracing costs the design no time."""

from __future__ import annotations

from array import array
from collections.abc import Callable

import numpy as np

from tilewright.diagnostics import DesignError, Diagnostic
from tilewright.formats.trace_frames import PACKET_WORDS, FrameWriter
from tilewright.sim.counters import Counters
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.protocol import MAX_RECORDS, Counter, Wait
from tilewright.sim.signals import Module, Signal, Signals, levels, modules, read_records
from tilewright.target.packets import STREAM_HEADER, with_parity

_MOST_BYTES = 16 << 20


class TraceUnits:
    def __init__(
        self, engine: Engine, counters: Counters, report: Callable[[Diagnostic], None]
    ) -> None:
        self.engine, self._counters, self._report = engine, counters, report
        self._covered = 0  # the cycle up to which events have been encoded
        self._last_frame: dict[Module, int] = {}  # of the units that are running
        self._flushed_at: tuple[int, int, int] | None = None

    def flush(self, run: int) -> bool:
        """False if there was nothing to send. The packets' own journey is never traced."""
        engine, controller = self.engine, self.engine.state(self.engine.controller)
        position = (run, controller.op, controller.wait == Wait.DONE)
        if position == self._flushed_at:
            return False
        self._flushed_at = position
        records = read_records(engine.records())
        if not len(records):
            return False
        if len(records) == MAX_RECORDS:
            message = f"the trace ends early: the simulator keeps {MAX_RECORDS} records of a run"
            self._report(Diagnostic(message, kind="unmodelled", severity="warning"))
        now = engine.counter(Counter.CONTROLLER_TIME)
        start, end = (
            max(self._covered, int(records[:, 2].min())),
            max(now, int(records[:, 3].max())) + 1,
        )
        self._counters.advance(end)
        signals, sent = Signals(engine, records, end, self._counters.fired), False
        for module in modules(engine):
            if words := self._packets(signals, module, start, end):
                engine.feed(module.unit, array("I", words), PACKET_WORDS, now)
                sent = True
        self._covered = end
        if sent and signals.unmodelled:
            message = (
                f"the simulator never fires the traced {', '.join(sorted(signals.unmodelled))}"
            )
            self._report(Diagnostic(message, kind="unmodelled", severity="remark"))
        return sent

    def _packets(self, signals: Signals, module: Module, start: int, end: int) -> list[int]:
        control = signals.fields(module, "Trace_Control0")
        if not control["Trace_Start_Event"]:
            return []
        if control.get("Mode"):
            raise DesignError(
                f"the core on tile {module.tile} is traced in mode {control['Mode']}, which "
                "records program counters, and code compiled for this computer has none",
                help="trace in event-time mode",
                kind="unmodelled",
            )
        starts, stops = (
            signals.event(module, control[f"Trace_{e}_Event"]) for e in ("Start", "Stop")
        )
        chosen = signals.fields(module, "Trace_Event0") | signals.fields(module, "Trace_Event1")
        slots = [signals.event(module, number) for number in chosen.values()]
        writer = FrameWriter()
        while start < end and len(writer) < _MOST_BYTES:
            if module not in self._last_frame:
                if (start := _first_on(starts, start, end)) == end:
                    break
                writer.start(start - self._counters.timer_zero(module, start))
                self._last_frame[module] = start
            stop = _first_on(stops, start + 1, end)
            self._encode(writer, module, slots, start, min(stop + 1, end))
            if stop < end:
                del self._last_frame[module]
            start = stop + 1
        route = signals.fields(module, "Trace_Control1")
        column = self.engine.device.first_column + module.tile.column
        header = STREAM_HEADER.pack(
            id=route["ID"], type=route["Packet_Type"], column=column, row=module.tile.row
        )
        return writer.packets(with_parity(header))

    def _encode(
        self, writer: FrameWriter, module: Module, slots: list[Signal], start: int, end: int
    ) -> None:
        times = np.unique(np.clip(np.concatenate([[start, end], *slots]), start, end))
        masks = np.zeros(len(times) - 1, np.int64)
        for number, signal in enumerate(slots):
            masks |= levels(signal, times[:-1]).astype(np.int64) << number
        for mask, first, after in zip(
            masks.tolist(), times[:-1].tolist(), times[1:].tolist(), strict=True
        ):
            if mask and len(writer) < _MOST_BYTES:
                writer.events(mask, first - self._last_frame[module], after - first)
                self._last_frame[module] = after


def _first_on(signal: Signal, start: int, end: int) -> int:
    """The first cycle from `start` in which the signal is on, or `end`."""
    at = int(np.searchsorted(signal, start, "right"))
    return min(end, start if at % 2 else int(signal[at]) if at < len(signal) else end)
