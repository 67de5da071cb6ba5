"""What `tilewright run` learns from the journal, and the files that it writes of it."""

from __future__ import annotations

import sys

from tilewright import journal
from tilewright.diagnostics import Diagnostic, TilewrightError
from tilewright.files import write_whole
from tilewright.frozen import frozen
from tilewright.progress import activity
from tilewright.report.json_output import json_text
from tilewright.sim.result import RunResult


@frozen
class Results:
    """A program's exit status, and all that it ran and found."""

    status: int
    findings: tuple[Diagnostic, ...]
    runs: tuple[RunResult, ...]

    @staticmethod
    def read(folder: str, status: int, failure: TilewrightError | None = None) -> Results:
        """An error that was found fails the run, even if the program went on and ended well."""
        findings = journal.read(folder, Diagnostic)
        findings += [f for f in (failure.diagnostics if failure else ()) if f not in findings]
        failed = any(finding.severity == "error" for finding in findings)
        return Results(
            status or int(failed), tuple(findings), tuple(journal.read(folder, RunResult))
        )

    def shown_run(self) -> RunResult | None:
        """The run to draw: the one that failed, or else the longest."""
        detailed = [run for run in self.runs if run.layout]
        return max(detailed, key=lambda run: (not run.finished, run.cycles), default=None)

    @activity("writing the report")
    def write(
        self, title: str, as_json: str | None, page: str | None, perfetto: str | None, profile: bool
    ) -> None:
        run = self.shown_run()
        if profile:
            from tilewright.report.profile import designs_text, profile_text

            if len(self.runs) > 1:
                print(designs_text(self.runs), file=sys.stderr)
            print(profile_text(run) if run else "nothing ran on the NPU", file=sys.stderr)
        if as_json:
            write_whole(as_json, json_text(self.status, self.findings, self.runs))
        if page:
            from tilewright.report.page import render_page

            write_whole(page, render_page(title, self.status, self.runs, self.findings))
        if perfetto:
            from tilewright.report.timeline import perfetto_json

            write_whole(perfetto, perfetto_json(run))
