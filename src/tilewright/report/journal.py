"""Delivers findings: to standard error, to collectors in this process, and to a journal folder.

A journal is how a command learns what its child processes did. Each process appends lines of
JSON to a file of its own.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from tilewright.diagnostics import Diagnostic, Location, Note

Entry = dict[str, Any]

_collectors: ContextVar[tuple[list[Diagnostic], ...]] = ContextVar("collectors", default=())


@contextlib.contextmanager
def collect_findings() -> Iterator[list[Diagnostic]]:
    """Gathers the findings of the runs inside the block, whose warnings are then not printed."""
    found: list[Diagnostic] = []
    token = _collectors.set((*_collectors.get(), found))
    try:
        yield found
    finally:
        _collectors.reset(token)


def publish(finding: Diagnostic, journal: str, *, again: bool = False) -> None:
    """Prints a warning; an error is printed by whoever catches it. What comes `again` in a later
    run goes only to collectors that lack it."""
    collectors = _collectors.get()
    for collector in collectors:
        if not (again and identity(finding) in map(identity, collector)):
            collector.append(finding)
    if again:
        return
    if not collectors and finding.severity != "error":
        print(finding, file=sys.stderr)
    if journal:
        append(journal, {"finding": finding_to_json(finding)})


def identity(finding: Diagnostic) -> tuple[str | None, Location | str]:
    """Findings of one kind at one line count as one, however many cores have them."""
    return finding.kind, finding.location or finding.message


def append(journal: str, entry: Entry) -> None:
    import json

    # A process may outlive the command that made the folder.
    with (
        contextlib.suppress(FileNotFoundError),
        open(Path(journal, f"{os.getpid()}.jsonl"), "a", encoding="utf-8") as file,
    ):
        file.write(json.dumps(entry, separators=(",", ":")) + "\n")


def read_journal(journal: str | Path, key: str) -> list[Entry]:
    """The entries of one kind, "finding" or "run", process by process."""
    import json

    entries = []
    for path in sorted(Path(journal).glob("*.jsonl"), key=lambda p: p.stat().st_mtime_ns):
        whole = (line for line in path.read_text("utf-8").splitlines(True) if line.endswith("\n"))
        entries += [json.loads(line)[key] for line in whole if line.startswith(f'{{"{key}"')]
    return entries


def finding_to_json(finding: Diagnostic) -> Entry:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "message": finding.message,
        "location": _location_to_json(finding.location),
        "notes": [
            {"message": n.message, "location": _location_to_json(n.location)} for n in finding.notes
        ],
        "help": finding.help,
    }


def finding_from_json(entry: Entry) -> Diagnostic:
    notes = tuple(Note(note["message"], _location_in(note)) for note in entry["notes"])
    return Diagnostic(
        entry["message"],
        _location_in(entry),
        notes,
        entry["help"],
        entry["kind"],
        entry["severity"],
    )


def _location_to_json(location: Location | None) -> Entry | None:
    return location._asdict() if location else None


def _location_in(entry: Entry) -> Location | None:
    return Location(**entry["location"]) if entry["location"] else None
