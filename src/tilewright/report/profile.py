"""Where a run's estimated time went, as text."""

from __future__ import annotations

from tilewright.sim.result import RunResult

_MOST_ROWS = 12


def profile_text(run: RunResult) -> str:
    cycles, clock = max(run.cycles, 1), run.cycles_per_second
    lines = [
        f"estimated device time: {cycles:,} cycles, "
        f"{cycles / clock * 1e6:,.1f} us at {clock / 1e9:g} GHz"
    ]
    if bottleneck := run.bottleneck:
        lines.append(f"bottleneck: {bottleneck.name}, busy {bottleneck.busy:.0%} of the time")
    lines.append("   busy  on locks  on streams")
    agents = sorted(run.agents, key=lambda agent: -agent.busy)
    for agent in agents[:_MOST_ROWS]:
        busy, locks, streams = map(run.share, (agent.busy, agent.on_locks, agent.on_streams))
        lines.append(f"{busy:7.0%}{locks:10.0%}{streams:12.0%}  {agent.name}")
    if len(agents) > _MOST_ROWS:
        lines.append(f"  and {len(agents) - _MOST_ROWS} less busy")
    return "\n".join(lines)
