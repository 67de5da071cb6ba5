"""Turns the engine's records into a run's timeline."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.sim.engine.protocol import RECORD_FIELDS, Span
from tilewright.sim.findings.names import Names
from tilewright.sim.result import ACTIVITY_BITS, Agent, Timeline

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
        kinds, details = rows[own, 1], rows[own, 4]
        table = np.empty((len(own), 3), "<u4")
        table[:, :2] = np.maximum(rows[own, 2:4] - start, 0) // unit
        table[:, 2] = kinds | np.where(kinds == Span.LOCK, details, 0) << ACTIVITY_BITS
        lanes[agent.id] = _merged(table).tobytes()
        used.update(np.unique(details[kinds == Span.LOCK]).tolist())
    locks = {lock: _lock_name(names, lock) for lock in sorted(used)}
    return Timeline(unit, lanes, locks, cut=len(rows) >= _MOST_RECORDS)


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
