"""Errors at the user's line that also have the built-in type which programs expect to catch."""

from __future__ import annotations

from tilewright.diagnostics import DesignError, Location, Note, caller_location


class DesignValueError(DesignError, ValueError):
    """An argument has a value that cannot work."""


class DesignTypeError(DesignError, TypeError):
    """An argument is the wrong kind of thing."""


def misuse(
    message: str,
    *notes: Note,
    help: str | None = None,
    at: Location | None = None,
    error: type[DesignError] = DesignValueError,
    kind: str | None = None,
) -> DesignError:
    """An error for the caller to raise, at `at` or else at the user's line now running."""
    return error(message, at or caller_location(), notes=notes, help=help, kind=kind)


def wrong_type(message: str, help: str | None = None) -> DesignError:
    return misuse(message, help=help, error=DesignTypeError)
