"""Who waited for whom in a run, and the chain of work that set its length."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tilewright.sim.engine.protocol import CAUSE_SHIFT, Span
from tilewright.sim.result import Share

Rows = NDArray[np.int64]
_WAITS = (Span.LOCK, Span.STREAM, Span.CASCADE)


def stalls_by_cause(rows: Rows) -> tuple[Share, ...]:
    """From one agent's records: those that ended its waits, the longest first."""
    waits = rows[np.isin(rows[:, 1], _WAITS)]
    totals = np.bincount(waits[:, 4] >> CAUSE_SHIFT, waits[:, 3] - waits[:, 2])
    shares = (Share(int(agent), int(totals[agent])) for agent in np.flatnonzero(totals))
    return tuple(sorted(shares, key=lambda share: -share.cycles))


def critical_path(
    records: Mapping[int, Rows], last: int, start: int, end: int
) -> tuple[Share, ...]:
    """Walks back from the agent `last` at `end`. Each agent has the path until it comes to one of
    its waits, and then hands it to whoever ended that. They are listed in the order of time."""

    @cache
    def waits_of(agent: int) -> list[list[int]]:
        rows = records.get(agent, np.zeros((0, 5), np.int64))
        rows = rows[np.isin(rows[:, 1], (*_WAITS, Span.IDLE))]
        return [rows[:, 2].tolist(), rows[:, 3].tolist(), (rows[:, 4] >> CAUSE_SHIFT).tolist()]

    spent: dict[int, int] = {}
    waiting: dict[int, int] = {}  # Since when, for those that were asked about this moment.
    agent, time = last, end
    while time > start:
        starts, ends, causes = waits_of(agent)
        at = bisect_left(starts, time) - 1
        if at < 0:
            reached, cause = start, agent
        elif agent in waiting:  # They wait for each other while a token or a word is on its way.
            reached, cause = max(waiting.values()), agent
        else:
            reached, cause = min(time, ends[at]), causes[at]
            waiting[agent] = starts[at]
        if reached < time:
            spent[agent] = spent.pop(agent, 0) + time - max(reached, start)
            waiting.clear()
        agent, time = cause, reached
    return tuple(Share(*each) for each in reversed(spent.items()))
