"""The report: one page that needs nothing else. Its script draws everything from embedded JSON."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from tilewright.diagnostics import Diagnostic
from tilewright.records import to_json
from tilewright.report.json_output import finding_fields, run_fields
from tilewright.report.timeline import SPAN_NAMES
from tilewright.sim.result import Layout, RunResult

_PARTS = Path(__file__).parent / "assets"


def render_page(title: str, run: RunResult | None, findings: Sequence[Diagnostic]) -> str:
    if not (run and run.layout):
        return _render(title, None, findings)
    drawn = run_fields(run) | vars(run.layout) | {"agents": run.agents, "timeline": run.timeline}
    return _render(title, drawn, findings)


def render_layout(layout: Layout) -> str:
    """The page of a design that has not run."""
    return _render(layout.design, vars(layout) | {"agents": ()}, ())


def _render(title: str, run: dict[str, object] | None, findings: Sequence[Diagnostic]) -> str:
    shown = [finding_fields(finding) | {"text": str(finding)} for finding in findings]
    data = {"title": title, "run": run, "findings": shown, "spanNames": SPAN_NAMES}
    # With no "<" in it, no name can end the element that holds the data.
    parts = {"data": to_json(data).replace("<", "\\u003c")}
    parts["style"] = (_PARTS / "report.css").read_text("utf-8")
    parts["script"] = "\n".join(
        (_PARTS / f"{n}.js").read_text("utf-8") for n in ("array", "timeline", "report")
    )
    return re.sub(
        r"\{\{(\w+)\}\}", lambda found: parts[found[1]], (_PARTS / "report.html").read_text("utf-8")
    )
