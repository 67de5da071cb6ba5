"""What `tilewright run` learns from the journal, and the files that it writes of it."""

from __future__ import annotations

import json
import sys
from typing import NamedTuple

from tilewright.diagnostics import TilewrightError
from tilewright.files import write_whole
from tilewright.report.journal import Entry, finding_to_json, read_journal

JSON_VERSION = 1


class Results(NamedTuple):
    status: int
    findings: list[Entry]
    runs: list[Entry]

    @staticmethod
    def read(folder: str, status: int, failure: TilewrightError | None = None) -> Results:
        """An error that was found fails the run, even if the program went on and ended well."""
        findings = read_journal(folder, "finding")
        raised = map(finding_to_json, failure.diagnostics if failure else ())
        findings += [finding for finding in raised if finding not in findings]
        failed = any(finding["severity"] == "error" for finding in findings)
        return Results(status or int(failed), findings, read_journal(folder, "run"))

    def shown_run(self) -> Entry | None:
        """The run to draw: the one that failed, or else the longest."""
        detailed = [run for run in self.runs if "agents" in run]
        return max(detailed, key=lambda run: (not run["finished"], run["cycles"]), default=None)

    def write(
        self, title: str, as_json: str | None, page: str | None, perfetto: str | None, profile: bool
    ) -> None:
        run = self.shown_run()
        if profile:
            from tilewright.report.profile import profile_text

            print(profile_text(run) if run else "nothing ran on the NPU", file=sys.stderr)
        if as_json:
            keys = ("device", "finished", "cycles", "bottleneck")
            runs = [{key: run[key] for key in keys if key in run} for run in self.runs]
            content = {
                "version": JSON_VERSION,
                "status": self.status,
                "findings": self.findings,
                "runs": runs,
            }
            write_whole(as_json, json.dumps(content, indent=2) + "\n")
        if page:
            from tilewright.report.page import render_page

            write_whole(page, render_page(title, run, self.findings))
        if perfetto:
            from tilewright.report.timeline import perfetto_json

            write_whole(perfetto, perfetto_json(run))
