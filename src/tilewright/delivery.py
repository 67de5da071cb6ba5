"""Delivers the findings of any stage: to standard error, to collectors, and to a journal."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar

from tilewright.diagnostics import Diagnostic, Location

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


def publish(finding: Diagnostic, journal_folder: str, *, again: bool = False) -> None:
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
    if journal_folder:
        from tilewright import journal  # Every program imports this module, and few need JSON.

        journal.append(journal_folder, finding)


def identity(finding: Diagnostic) -> tuple[str | None, Location | str]:
    """Findings of one kind at one line count as one, however many cores have them."""
    return finding.kind, finding.location or finding.message
