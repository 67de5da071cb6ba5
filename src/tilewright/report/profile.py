"""Where a run's estimated time went, as text."""

from __future__ import annotations

from tilewright.report.journal import Entry
from tilewright.sim.engine.protocol import CYCLES_PER_SECOND

_MOST_ROWS = 12


def profile_text(run: Entry) -> str:
    cycles = max(run["cycles"], 1)
    lines = [
        f"estimated device time: {cycles:,} cycles, "
        f"{cycles / CYCLES_PER_SECOND * 1e6:,.1f} us at 1 GHz"
    ]
    agents = sorted(run["agents"], key=lambda agent: -agent["busy"])
    if "bottleneck" in run:
        lines.append(
            f"bottleneck: {run['bottleneck']['name']}, busy "
            f"{run['bottleneck']['busy']:.0%} of the time"
        )
    lines.append("   busy  on locks  on streams")
    for agent in agents[:_MOST_ROWS]:
        busy, locks, streams = (
            min(1, agent[k] / cycles) for k in ("busy", "on_locks", "on_streams")
        )
        lines.append(f"{busy:7.0%}{locks:10.0%}{streams:12.0%}  {agent['name']}")
    if len(agents) > _MOST_ROWS:
        lines.append(f"  and {len(agents) - _MOST_ROWS} less busy")
    return "\n".join(lines)
