"""The report: one page that needs nothing else. Its script draws everything from embedded JSON."""

from __future__ import annotations

import json
import re
from pathlib import Path

from tilewright.report.journal import Entry, finding_from_json
from tilewright.report.timeline import SPAN_NAMES

_PARTS = Path(__file__).parent / "assets"


def render_page(title: str, run: Entry | None, findings: list[Entry]) -> str:
    shown = [{**entry, "text": str(finding_from_json(entry))} for entry in findings]
    data = {"title": title, "run": run, "findings": shown, "spanNames": SPAN_NAMES}
    # With no "<" in it, no name can end the element that holds the data.
    parts = {"data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")}
    parts["style"] = (_PARTS / "report.css").read_text("utf-8")
    parts["script"] = "\n".join(
        (_PARTS / f"{n}.js").read_text("utf-8") for n in ("array", "timeline", "report")
    )
    return re.sub(
        r"\{\{(\w+)\}\}", lambda found: parts[found[1]], (_PARTS / "report.html").read_text("utf-8")
    )
