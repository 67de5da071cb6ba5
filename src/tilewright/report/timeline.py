"""A run's spans of time: packed for the journal and the page, and as a trace for Perfetto."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.report.journal import Entry
from tilewright.sim.engine.protocol import CYCLES_PER_SECOND, RECORD_FIELDS, Span

SPAN_NAMES = ("busy", "waits for a lock", "waits for a stream", "waits for the cascade")
_MOST_RECORDS = 1 << 22  # The engine keeps no more.
_LONGEST = (1 << 32) - 1


def pack_timeline(records: bytes, start: int, agents: Sequence[int]) -> Entry:
    """For each agent, base64 of 32-bit rows `start, end, kind | lock << 2`, timed in `unit`s."""
    rows = np.frombuffer(records, np.int64).reshape(-1, len(RECORD_FIELDS))
    is_span = (rows[:, 1] < Span.KINDS) & (rows[:, 3] > start)
    owners = np.where(is_span, rows[:, 0], -1).astype(np.int16)
    unit = int(rows[:, 3].max(initial=start, where=is_span) - start) // _LONGEST + 1
    lanes, used = {}, set()
    for agent in agents:  # One at a time, since there are up to millions of rows.
        own = np.flatnonzero(owners == agent)
        kinds, details = rows[own, 1], rows[own, 4]
        table = np.empty((len(own), 3), "<u4")
        table[:, :2] = np.maximum(rows[own, 2:4] - start, 0) // unit
        table[:, 2] = kinds | np.where(kinds == Span.LOCK, details, 0) << 2
        lanes[str(agent)] = base64.b64encode(_merged(table).tobytes()).decode()
        used.update(np.unique(details[kinds == Span.LOCK]).tolist())
    return {"unit": unit, "lanes": lanes, "locks": sorted(used), "cut": len(rows) >= _MOST_RECORDS}


def _merged(spans: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Joins each span to the one before, if it is of the same kind and follows at once."""
    if not len(spans):
        return spans
    apart = (spans[1:, 0] != spans[:-1, 1]) | (spans[1:, 2] != spans[:-1, 2])
    joined = spans[np.r_[True, apart]]
    joined[:, 1] = spans[np.r_[apart, True], 1]
    return joined


def perfetto_json(run: Entry | None) -> str:
    """The Trace Event format, with a process for each tile and a thread for each agent."""
    events: list[Entry] = []
    for agent in run["agents"] if run else ():
        assert run
        column, row = agent["tile"]
        place = {"pid": 1 + column * run["rows"] + row, "tid": 1 + agent["id"]}
        for what, name in (("process", f"tile ({column}, {row})"), ("thread", agent["name"])):
            events.append({"ph": "M", "name": f"{what}_name", "args": {"name": name}, **place})
        microseconds = run["timeline"]["unit"] * 1e6 / CYCLES_PER_SECOND
        lane = base64.b64decode(run["timeline"]["lanes"][str(agent["id"])])
        for start, end, code in np.frombuffer(lane, "<u4").reshape(-1, 3).tolist():
            name = SPAN_NAMES[code & 3]
            if code & 3 == Span.LOCK:
                name = f"waits for {run['locks'][str(code >> 2)]}"
            times = {
                "ts": round(start * microseconds, 3),
                "dur": round((end - start) * microseconds, 3),
            }
            events.append({"ph": "X", "name": name, **times, **place})
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": events}, separators=(",", ":"))
