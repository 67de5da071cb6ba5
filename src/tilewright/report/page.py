"""The report: one page that needs nothing else. Its script draws everything from embedded JSON."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilewright.diagnostics import Diagnostic, Location
from tilewright.records import to_json
from tilewright.report.json_output import run_fields
from tilewright.report.profile import summary, tables
from tilewright.report.roofline import Roofline
from tilewright.report.timeline import SPAN_NAMES
from tilewright.sim.result import Layout, RunResult

_PARTS = Path(__file__).parent / "assets"
_SCRIPTS = ("elements", "selection", "profile", "answer", "graph", "array", "timeline", "report")
_TIMELINE_BYTES = 64 << 20  # of all runs together
_CONTEXT_LINES = 3
_LONGEST_LINE = 200


def render_page(
    title: str, status: int, runs: Sequence[RunResult], findings: Sequence[Diagnostic]
) -> str:
    """Runs of one design that ended alike share an entry, which shows the longest of them."""
    from tilewright.report.lanes import page_timeline

    groups: dict[object, list[RunResult]] = {}
    for run in runs:
        if run.layout:
            groups.setdefault((run.design, run.finished, run.findings), []).append(run)
    shown = [max(group, key=lambda run: run.cycles) for group in groups.values()]
    listed = list(dict.fromkeys([*findings, *(f for run in shown for f in run.findings)]))
    entries = [
        _entry(run, listed) | {"count": len(group)}
        for run, group in zip(shown, groups.values(), strict=True)
    ]
    ranking = sorted(range(len(shown)), key=lambda n: (shown[n].finished, -shown[n].cycles))
    room = _TIMELINE_BYTES
    for number in ranking:
        if timeline := shown[number].timeline:
            size = sum(map(len, timeline.lanes.values()))
            if size <= room:
                entries[number]["timeline"], room = page_timeline(timeline), room - size
    places = [finding.location for finding in listed]
    places += [note.location for finding in listed for note in finding.notes]
    for run in shown:
        places += [stall.location for stall in run.stalls]
        places += [fifo.location for fifo in (run.layout.fifos if run.layout else ())]
    data = {"title": title, "status": status, "runs": entries, "findings": listed}
    return _render(data | {"first": ranking[0] if ranking else 0, "sources": _sources(places)})


def render_layout(layout: Layout) -> str:
    """The page of a design that has not run."""
    entry = vars(layout) | dict.fromkeys(("agents", "stalls", "kernels", "findings"), ())
    data = {"title": layout.design, "status": 0, "runs": [entry], "findings": ()}
    return _render(data | {"first": 0, "sources": {}})


def _entry(run: RunResult, findings: Sequence[Diagnostic]) -> dict[str, object]:
    own = {
        "agents": run.agents,
        "stalls": run.stalls,
        "kernels": run.kernels,
        "findings": [n for n, finding in enumerate(findings) if finding in run.findings],
        "summary": list(summary(run)),
        "tables": tables(run),
        "roofline": Roofline.of(run),
    }
    return run_fields(run) | vars(run.layout) | own


def _sources(places: Iterable[Location | None]) -> dict[str, dict[int, str]]:
    """The lines around each place, by file and number."""
    sources: dict[str, dict[int, str]] = {}
    for file, line, _ in dict.fromkeys(place for place in places if place and place.line):
        for number in range(line - _CONTEXT_LINES, line + _CONTEXT_LINES + 1):
            if linecache.getline(file, number):
                text = Location(file, number).source_line()
                sources.setdefault(file, {})[number] = text[:_LONGEST_LINE]
    return sources


def _render(data: dict[str, object]) -> str:
    # With no "<" in it, no name can end the element that holds the data.
    parts = {"data": to_json(data | {"spanNames": SPAN_NAMES}).replace("<", "\\u003c")}
    parts["style"] = (_PARTS / "report.css").read_text("utf-8")
    parts["script"] = "\n".join((_PARTS / f"{n}.js").read_text("utf-8") for n in _SCRIPTS)
    return re.sub(
        r"\{\{(\w+)\}\}", lambda found: parts[found[1]], (_PARTS / "report.html").read_text("utf-8")
    )
