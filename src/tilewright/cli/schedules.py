"""Looks for faults that depend on timing, by running a program again under seeded schedules."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator

from tilewright.diagnostics import Diagnostic, Note
from tilewright.environment import inherited
from tilewright.report.outputs import Results
from tilewright.settings import current_settings
from tilewright.sim.result import RunResult


def compare_schedules(command: list[str], count: int, first: Results) -> Results:
    """`first` with a finding added for the first seed under which anything changes."""
    settings = current_settings()._replace(timeline=False, details=False)
    for seed in range(settings.seed + 1, settings.seed + count + 1):
        with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
            environment = inherited() | settings._replace(seed=seed, journal=folder).environment()
            ended = subprocess.run(
                command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
            other = Results.read(folder, ended.returncode)
        if changes := list(_changes(first, other)):
            finding = Diagnostic(
                f"the result depends on timing: it changes under the schedule with seed {seed}",
                next((note.location for note in changes if note.location), None),
                tuple(changes),
                f"replay it with: tilewright run --seed {seed} ...",
                "race",
            )
            print(finding, file=sys.stderr)
            return Results(1, (*first.findings, finding), first.runs)
    print(f"{count} other schedules gave the same result", file=sys.stderr)
    return first


def _changes(first: Results, other: Results) -> Iterator[Note]:
    for finding in other.findings:
        known = any((f.kind, f.severity) == (finding.kind, "error") for f in first.findings)
        if finding.severity == "error" and not known:
            yield Note(f"error[{finding.kind}]: {finding.message}", finding.location)
    for number, runs in enumerate(zip(first.runs, other.runs, strict=False), 1):
        if (argument := _changed_output(*runs)) is not None:
            yield Note(
                f"run {number} gets the same inputs and leaves other data in argument {argument}"
            )
            break
    if other.status != first.status:
        yield Note(f"the program ends with status {other.status} instead of {first.status}")


def _changed_output(first: RunResult, other: RunResult) -> int | None:
    """A program that draws new inputs each time can only be judged by its own checks."""
    if not (first.finished and other.finished) or first.inputs != other.inputs:
        return None
    return next((k for k, v in first.outputs.items() if other.outputs.get(k) != v), None)
