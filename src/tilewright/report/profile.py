"""Where a run's estimated time went: tables for the page, and the same as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilewright.frozen import frozen
from tilewright.report.roofline import Roofline
from tilewright.sim.result import WORD_BYTES, Agent, RunResult

_MOST_ROWS = 12
_LEAST_SHARE = 0.005  # Less would read as 0%.


@frozen
class Row:
    """It stands for `count` things, of which the page selects the first by `key`."""

    name: str
    figures: tuple[str, ...]
    key: str = ""
    count: int = 1
    stalled_by: str = ""


@frozen
class Table:
    id: str
    subject: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]


def profile_text(run: RunResult) -> str:
    rows = (line for table in tables(run) for line in _table_text(table))
    return "\n".join([*summary(run), *rows, *run.remarks])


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
    if switches := [run.switch for run in runs if run.switch]:
        lines.append(
            f"{len(switches):7,}{sum(switches) / len(switches) / 1000:11,.1f}  "
            "switching back to a design after another has run"
        )
    return "\n".join(lines)


def summary(run: RunResult) -> Iterator[str]:
    yield (
        f"estimated device time: {max(run.cycles, 1):,} cycles, "
        f"{run.microseconds:,.1f} us at {run.cycles_per_second / 1e9:g} GHz"
        + (f", and {run.launch / 1000:,.0f} us to launch" if run.launch else "")
    )
    if bottleneck := run.bottleneck:
        yield f"bottleneck: {bottleneck.name}, busy {bottleneck.busy:.0%} of the time"
    if words := sum(channel.words for channel in run.host_channels):
        limit = f", of at most {run.host_bandwidth / 1e9:.1f}" if run.host_bandwidth else ""
        yield f"host memory: {WORD_BYTES * words:,} bytes at {_rate(run, words):.1f} GB/s{limit}"
    if roofline := Roofline.of(run):
        yield f"roofline: {roofline}"
    elif words and run.critical_path:
        yield "roofline: no core uses its multiplier, so host memory is the only roof"


def tables(run: RunResult) -> list[Table]:
    return [each for each in (_agents(run), _kernels(run), _path(run)) if each.rows]


def _rate(run: RunResult, words: int) -> float:
    return WORD_BYTES * words * run.cycles_per_second / max(run.cycles, 1) / 1e9


def _shared_row(agents: Sequence[Agent], figures: tuple[str, ...], stalled_by: str = "") -> Row:
    first, more = agents[0], len(agents) - 1
    name = first.name + (f", and {more} more {first.kind}{'s' * (more > 1)}" if more else "")
    return Row(name, figures, f"agent:{first.id}", len(agents), stalled_by)


def _agents(run: RunResult) -> Table:
    """Agents of one kind whose figures read the same share a row."""
    groups: dict[tuple[tuple[str, ...], str], list[Agent]] = {}
    for agent in sorted(run.agents, key=lambda agent: -agent.busy):
        spent = agent.busy, agent.on_memory, agent.on_locks, agent.on_streams
        rate = f"{_rate(run, agent.words):.1f}" if agent.kind == "channel" else ""
        figures = (*(f"{run.share(cycles):.0%}" for cycles in spent), rate)
        groups.setdefault((figures, agent.kind), []).append(agent)
    rows = (_shared_row(own, key[0], _stalled_by(run, own[0])) for key, own in groups.items())
    return Table("agents", "", ("busy", "on memory", "on locks", "on streams", "GB/s"), tuple(rows))


def _stalled_by(run: RunResult, agent: Agent) -> str:
    """The two that it waits for longest."""
    names = {each.id: each.name for each in run.agents}
    return ", and ".join(
        f"{run.share(cause.cycles):.0%} for {names[cause.agent]}"
        for cause in agent.stalled_by[:2]
        if cause.agent in names and run.share(cause.cycles) >= _LEAST_SHARE
    )


def _kernels(run: RunResult) -> Table:
    rows = (
        Row(
            kernel.name,
            (
                f"{kernel.calls:,}",
                f"{kernel.cycles / kernel.calls:,.0f}",
                str(kernel.cores),
                f"{run.share(kernel.cycles // kernel.cores):.0%}",
                f"{kernel.issues / max(kernel.cycles, 1):.0%}",
            ),
        )
        for kernel in sorted(run.kernels, key=lambda kernel: -kernel.cycles)
    )
    columns = "calls", "cycles a call", "cores", "of their time", "of the peak"
    return Table("kernels", "kernel", columns, tuple(rows))


def _path(run: RunResult) -> Table:
    """The cores of one worker share a row, named for the longest. So do a FIFO's channels."""
    agents, total = {a.id: a for a in run.agents}, sum(step.cycles for step in run.critical_path)
    groups: dict[object, dict[int, int]] = {}
    for step in run.critical_path:
        if agent := agents.get(step.agent):
            key = agent.kind, agent.fifo or agent.location or agent.id
            groups.setdefault(key, {})[agent.id] = step.cycles
    rows = (
        _shared_row(
            [agents[each] for each in sorted(own, key=own.__getitem__, reverse=True)],
            (f"{cycles:,}", f"{cycles / total:.0%}"),
        )
        for own in groups.values()
        if (cycles := sum(own.values())) >= _LEAST_SHARE * total
    )
    is_cut = run.timeline and run.timeline.cut
    subject = f"critical path{f' of the first {total:,} cycles' if is_cut else ''}, in order"
    return Table("path", subject, ("cycles", "of the path"), tuple(rows))


def _table_text(table: Table) -> Iterator[str]:
    shown = table.rows if table.id != "agents" else table.rows[:_MOST_ROWS]
    cells = [table.columns, *(row.figures for row in shown)]
    widths = [max(5, *map(len, column)) + 2 for column in zip(*cells, strict=True)]

    def line(figures: Sequence[str], name: str) -> str:
        return f"{''.join(map(str.rjust, figures, widths))}  {name}".rstrip()

    yield line(table.columns, table.subject)
    for row in shown:
        yield line(row.figures, row.name)
        if row.stalled_by:
            yield line([""] * len(widths), f"  stalls {row.stalled_by}")
    if left_out := sum(row.count for row in table.rows[len(shown) :]):
        yield f"  and {left_out} less busy"
