"""A run's timeline as a trace for Perfetto."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.records import to_json
from tilewright.sim.result import RunResult

#: The words for each `Activity`, in its order.
SPAN_NAMES = ("busy", "waits for a lock", "waits for a stream", "waits for the cascade")


def perfetto_json(run: RunResult | None) -> str:
    """The Trace Event format, with a process for each tile and a thread for each agent."""
    return to_json({"displayTimeUnit": "ns", "traceEvents": list(_events(run)) if run else []})


def _events(run: RunResult) -> Iterator[dict[str, object]]:
    if not (run.layout and run.timeline):
        return
    microseconds = run.timeline.unit * 1e6 / run.cycles_per_second
    for agent in run.agents:
        column, row = agent.tile
        place = {"pid": 1 + column * run.layout.rows + row, "tid": 1 + agent.id}
        for what, name in (("process", f"tile ({column}, {row})"), ("thread", agent.name)):
            yield {"ph": "M", "name": f"{what}_name", "args": {"name": name}, **place}
        for span in run.timeline.spans(agent):
            name = f"waits for {span.awaited}" if span.awaited else SPAN_NAMES[span.activity]
            yield {
                "ph": "X",
                "name": span.kernel or name,
                "ts": round(span.start * microseconds, 3),
                "dur": round((span.end - span.start) * microseconds, 3),
                **place,
            }
