"""Where a run's estimated time went, as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilewright.sim.result import Agent, RunResult

_MOST_ROWS = 12
_WORD_BYTES = 4


def profile_text(run: RunResult) -> str:
    return "\n".join([*_summary(run), *_agent_table(run), *_kernel_table(run)])


def designs_text(runs: Sequence[RunResult]) -> str:
    """A row for each design of a program, with its mean time and its bottleneck."""
    designs: dict[str, list[RunResult]] = {}
    for run in runs:
        designs.setdefault(run.design, []).append(run)
    lines = ["   runs   us a run  design, in the order of first use"]
    for number, own in enumerate(designs.values(), 1):
        mean = sum(run.microseconds for run in own) / len(own)
        limit = f": {busiest.name}" if (busiest := own[-1].bottleneck) else ""
        lines.append(f"{len(own):7,}{mean:11,.1f}  {number}, on {own[0].device}{limit}")
    return "\n".join(lines)


def _summary(run: RunResult) -> Iterator[str]:
    yield (
        f"estimated device time: {max(run.cycles, 1):,} cycles, "
        f"{run.microseconds:,.1f} us at {run.cycles_per_second / 1e9:g} GHz"
        + (f", and {run.launch / 1000:,.0f} us to launch" if run.launch else "")
    )
    if bottleneck := run.bottleneck:
        yield f"bottleneck: {bottleneck.name}, busy {bottleneck.busy:.0%} of the time"
    if words := sum(a.words for a in run.agents if a.kind == "channel" and a.tile[1] == 0):
        limit = f", of at most {run.host_bandwidth / 1e9:.1f}" if run.host_bandwidth else ""
        yield f"host memory: {_WORD_BYTES * words:,} bytes at {_rate(run, words):.1f} GB/s{limit}"


def _rate(run: RunResult, words: int) -> float:
    return _WORD_BYTES * words * run.cycles_per_second / max(run.cycles, 1) / 1e9


def _agent_table(run: RunResult) -> Iterator[str]:
    """Agents of one kind whose figures read the same share a row."""
    rows: dict[tuple[str, str], list[Agent]] = {}
    for agent in sorted(run.agents, key=lambda agent: -agent.busy):
        spent = agent.busy, agent.on_memory, agent.on_locks, agent.on_streams
        busy, memory, locks, streams = map(run.share, spent)
        rate = f"{_rate(run, agent.words):.1f}" if agent.kind == "channel" else ""
        figures = f"{busy:7.0%}{memory:11.0%}{locks:10.0%}{streams:12.0%}{rate:>7}"
        rows.setdefault((figures, agent.kind), []).append(agent)
    yield "   busy  on memory  on locks  on streams   GB/s"
    for (figures, kind), (first, *alike) in list(rows.items())[:_MOST_ROWS]:
        others = f", and {len(alike)} more {kind}{'s' * (len(alike) > 1)}" if alike else ""
        yield f"{figures}  {first.name}{others}"
    if left_out := sum(map(len, list(rows.values())[_MOST_ROWS:])):
        yield f"  and {left_out} less busy"


def _kernel_table(run: RunResult) -> Iterator[str]:
    if run.kernels:
        yield "      calls  cycles a call  cores  of their time  kernel"
    for kernel in sorted(run.kernels, key=lambda kernel: -kernel.cycles):
        each, share = kernel.cycles / kernel.calls, run.share(kernel.cycles // kernel.cores)
        yield f"{kernel.calls:11,}{each:15,.0f}{kernel.cores:7}{share:15.0%}  {kernel.name}"
