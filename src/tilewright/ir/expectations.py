"""`--verify-diagnostics`: comparing what was reported with a file's `expected-error` comments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.diagnostics import Diagnostic, Location

_COMMENT = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(?:@([+-]\d+|above|below))? *\{\{(.*)\}\}"
)


class Expectation(NamedTuple):
    severity: str
    line: int
    pattern: str
    comment_line: int


def _expectations(text: str, first_line: int) -> Iterator[Expectation]:
    matches = [_COMMENT.search(line) for line in text.split("\n")]
    for index, match in enumerate(matches):
        if match is None:
            continue
        severity, is_regex, where, message = match.groups()
        target = index
        if where in ("above", "below"):
            step = 1 if where == "below" else -1
            while 0 <= target < len(matches) and matches[target]:
                target += step
        elif where:
            target += int(where)
        parts = re.split(r"\{\{(.*?)\}\}", message) if is_regex else [message]
        pattern = "".join(part if n % 2 else re.escape(part) for n, part in enumerate(parts))
        yield Expectation(severity, first_line + target, pattern, first_line + index)


def mismatches(
    text: str, start: Location, reported: Sequence[Diagnostic], *, lines_only: bool
) -> Iterator[Diagnostic]:
    """With `lines_only`, a report matches by severity and line, and notes are not compared."""
    facts = [(d.severity, d.location, d.message) for d in reported]
    if not lines_only:
        facts += [("note", n.location, n.message) for d in reported for n in d.notes]  # type: ignore[misc]
    expected = [
        e for e in _expectations(text, start.line) if not (lines_only and e.severity == "note")
    ]

    def agree(wanted: Expectation, severity: str, location: Location | None, message: str) -> bool:
        same_place = (
            wanted.severity == severity and location is not None and location.line == wanted.line
        )
        try:
            return same_place and (lines_only or re.search(wanted.pattern, message) is not None)
        except re.error:
            return False

    for severity, location, message in facts:
        if severity != "note" and not any(agree(e, severity, location, message) for e in expected):  # type: ignore[comparison-overlap]
            yield Diagnostic(f"unexpected {severity}: {message}", location)
    for wanted in expected:
        if not any(agree(wanted, *fact) for fact in facts):
            message = f"the {wanted.severity} expected on line {wanted.line} was not reported"
            yield Diagnostic(message, Location(start.file, wanted.comment_line))
