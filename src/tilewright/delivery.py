"""Delivers the findings of any stage: to standard error, to collectors, and to a journal."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from tilewright.diagnostics import DesignError, Diagnostic, Location
from tilewright.settings import Settings

_collectors: ContextVar[tuple[list[Diagnostic], ...]] = ContextVar("collectors", default=())
_listeners: ContextVar[tuple[list[Diagnostic], ...]] = ContextVar("listeners", default=())


@contextlib.contextmanager
def collect_findings() -> Iterator[list[Diagnostic]]:
    """Gathers the findings of all that is built or run in the block, instead of printing them."""
    found: list[Diagnostic] = []
    token = _collectors.set((*_collectors.get(), found))
    try:
        yield found
    finally:
        _collectors.reset(token)


@contextlib.contextmanager
def listening(found: list[Diagnostic]) -> Iterator[None]:
    """Adds the block's findings to `found`, and lets them be printed all the same."""
    token = _listeners.set((*_listeners.get(), found))
    try:
        yield
    finally:
        _listeners.reset(token)


def publish(finding: Diagnostic, journal_folder: str, *, again: bool = False) -> bool:
    """Prints a warning; an error is printed by whoever catches it. What comes `again` in a later
    run goes only to collectors that lack it. Returns whether anyone collects."""
    collectors = _collectors.get()
    for collector in (*collectors, *_listeners.get()):
        if not (again and identity(finding) in map(identity, collector)):
            collector.append(finding)
    if not collectors and not again and finding.severity != "error":
        print(finding, file=sys.stderr)
    if journal_folder and not again:
        from tilewright import journal  # Every program imports this module, and few need JSON.

        journal.append(journal_folder, finding)
    return bool(collectors)


class Printer:
    """Gives a warning to every block that collects, and prints it once. `strict` raises it."""

    def __init__(self) -> None:
        self._given: set[object] = set()
        self._unprinted: set[object] = set()

    def report(self, findings: Iterable[Diagnostic], settings: Settings) -> None:
        for finding in findings:
            if settings.strict and finding.severity == "warning":
                raise DesignError(dataclasses.replace(finding, severity="error"))
            again = (key := identity(finding)) in self._given
            self._given.add(key)
            if publish(finding, settings.journal, again=again):
                self._unprinted.update(() if again else [key])
            elif key in self._unprinted:
                self._unprinted.remove(key)
                publish(finding, "")


def report(findings: Iterable[Diagnostic], settings: Settings) -> None:
    """For a stage that runs once."""
    Printer().report(findings, settings)


def identity(finding: Diagnostic) -> tuple[str | None, Location | str]:
    """Findings of one kind at one line count as one, however many cores have them."""
    if finding.kind in (None, "compiler"):  # These say different things of one line.
        return finding.message, finding.location or ""
    return finding.kind, finding.location or finding.message
