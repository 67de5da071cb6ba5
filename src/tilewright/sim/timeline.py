"""Turns the engine's records into a run's timeline."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.sim.engine.protocol import CAUSE_SHIFT, RECORD_FIELDS, Span
from tilewright.sim.findings.names import Names
from tilewright.sim.result import ACTIVITY_BITS, Agent, Fill, Timeline

_MOST_RECORDS = 1 << 22  # The engine keeps no more.
_LONGEST = (1 << 32) - 1


def pack_timeline(names: Names, start: int, agents: Sequence[Agent]) -> Timeline:
    """The spans from the cycle `start` on, in a unit that lets their times fit 32 bits."""
    rows = np.frombuffer(names.engine.records(), np.int64).reshape(-1, len(RECORD_FIELDS))
    is_span = (rows[:, 1] < Span.KINDS) & (rows[:, 3] > start)
    owners = np.where(is_span, rows[:, 0], -1).astype(np.int16)
    unit = int(rows[:, 3].max(initial=start, where=is_span) - start) // _LONGEST + 1
    lanes, used = {}, set()
    for agent in agents:  # One at a time, since there are up to millions of rows.
        own = np.flatnonzero(owners == agent.id)
        kinds, details = rows[own, 1], rows[own, 4] % (1 << CAUSE_SHIFT)
        table = np.empty((len(own), 3), "<u4")
        table[:, :2] = np.maximum(rows[own, 2:4] - start, 0) // unit
        table[:, 2] = kinds | np.where(kinds == Span.LOCK, details, 0) << ACTIVITY_BITS
        lanes[agent.id] = _merged(table).tobytes()
        used.update(np.unique(details[kinds == Span.LOCK]).tolist())
    locks = {lock: _lock_name(names, lock) for lock in sorted(used)}
    return Timeline(
        unit, lanes, locks, cut=len(rows) >= _MOST_RECORDS, fills=_fills(names, rows, start, unit)
    )


def _fills(names: Names, rows: NDArray[np.int64], start: int, unit: int) -> dict[str, Fill]:
    """A record does not say how many units were released, so a FIFO has a fill only where the
    records account for all that its two locks were given, one unit each."""
    released = np.flatnonzero(rows[:, 1] == Span.RELEASED)
    locks, times = rows[released, 4], np.clip((rows[released, 2] - start) // unit, 0, _LONGEST)
    fills = {}
    for fifo in names.design.fifos:
        for tile in filter(names.device.contains, fifo.ends):  # The last end that can tell counts.
            pair = [i for i in names.design.locks if (i.fifo, i.tile) == (fifo.name, tile)]
            pair.sort(key=lambda info: info.role != "full")
            if [info.role for info in pair] != ["full", "free"] or not tile[1]:
                continue
            if not all(0 <= info.id < names.device.limits(tile).locks for info in pair):
                continue
            numbers = [names.engine.lock_number(tile, info.id) for info in pair]
            full, free = map(names.engine.lock, numbers)
            ups, downs = (times[locks == number] for number in numbers)
            if (len(ups), len(downs)) != (full.given, free.given):
                continue
            when = np.r_[0, ups, downs]
            change = np.r_[full.value + full.taken - full.given, [1] * len(ups), [-1] * len(downs)]
            order = np.argsort(when, kind="stable")
            steps = np.c_[when[order], change[order].cumsum()]
            if steps.min() >= 0:
                fills[fifo.name] = Fill(tile, steps.astype("<u4").tobytes())
    return fills


def _lock_name(names: Names, lock: int) -> str:
    info = names.lock_info(lock)
    if info and info.fifo:
        return f"{'room in' if info.role == 'free' else 'an object from'} '{info.fifo}'"
    return names.lock(lock)


def _merged(spans: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Joins each span to the one before, if it is of the same kind and follows at once."""
    if not len(spans):
        return spans
    apart = (spans[1:, 0] != spans[:-1, 1]) | (spans[1:, 2] != spans[:-1, 2])
    joined = spans[np.r_[True, apart]]
    joined[:, 1] = spans[np.r_[apart, True], 1]
    return joined
