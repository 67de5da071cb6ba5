"""A timeline as the page holds it. A browser's time to open it goes by its size.

A span is two or three numbers of seven bits a byte, the lowest first: twice its code, plus one if a
gap comes before it; that gap; and its length.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tilewright.sim.result import Fill, Timeline

_FOR_EVER = (1 << 32) - 1


def _packed(spans: NDArray[np.int64]) -> dict[str, object]:
    starts, ends, codes = spans.T
    gaps = np.maximum(starts - np.r_[0, ends[:-1]], 0)
    fields = np.c_[2 * codes + (gaps > 0), gaps, ends - starts]
    numbers = fields[np.c_[codes >= 0, gaps > 0, codes >= 0]]
    rests = numbers[:, None] >> np.arange(0, 35, 7)
    is_kept = rests > 0
    is_kept[:, 0] = True
    data = (rests & 127 | (rests > 127) << 7)[is_kept].astype(np.uint8).tobytes()
    return {"packed": data, "count": len(spans), "last": int(ends.max(initial=0))}


def _table(data: bytes, width: int) -> NDArray[np.int64]:
    return np.frombuffer(data, "<u4").reshape(-1, width).astype(np.int64)


def _fill(fill: Fill) -> dict[str, object]:
    """Its spans hold the count in place of an activity."""
    times, counts = _table(fill.steps, 2).T
    lane = _packed(np.c_[times, np.r_[times[1:], _FOR_EVER], counts])
    most = -(-int(counts.max(initial=1)) // fill.parts)
    return lane | {"last": 0, "tile": fill.tile, "parts": fill.parts, "most": most}


def page_timeline(timeline: Timeline) -> dict[str, object]:
    lanes = {agent: _packed(_table(spans, 3)) for agent, spans in timeline.lanes.items()}
    fills = {name: _fill(fill) for name, fill in timeline.fills.items()}
    return vars(timeline) | {"lanes": lanes, "fills": fills}
