"""The user's line behind each op, and errors that point at it."""

from __future__ import annotations

from functools import lru_cache

from xdsl.dialects.builtin import (
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    NameLoc,
    StringAttr,
)
from xdsl.ir import Attribute, Operation

from tilewright.diagnostics import DesignError, Diagnostic, Location, Note


@lru_cache(maxsize=4096)
def location_attr(location: Location) -> FileLineColLoc:
    file, line, column = location
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))


def decode_location(attr: Attribute) -> Location | None:
    """The first file position inside one of MLIR's location attributes."""
    if isinstance(attr, FileLineColLoc):
        return Location(attr.filename.data, attr.line.data, attr.column.data)
    if isinstance(attr, NameLoc):
        return decode_location(attr.location)
    if isinstance(attr, CallSiteLoc):
        return decode_location(attr.callee)
    if isinstance(attr, FusedLoc):
        return next(filter(None, map(decode_location, attr.locations.data)), None)  # type: ignore[attr-defined]
    return None


def set_location(op: Operation, location: Location | None) -> None:
    if location is not None:
        op.location = location_attr(location)


def location_of(op: Operation | None) -> Location | None:
    """The line that made `op`, or else the line of the nearest op around it that has one."""
    while op is not None:
        if location := decode_location(op.location):
            return location
        op = op.parent_op()
    return None


def note(op: Operation, message: str) -> Note:
    return Note(message, location_of(op))


def error(op: Operation, message: str, *notes: Note, help: str | None = None) -> DesignError:
    """An error at the line of `op`, for the caller to raise."""
    return DesignError(message, location_of(op), notes=notes, help=help)


def warning(op: Operation, message: str, *notes: Note, help: str | None = None) -> Diagnostic:
    return Diagnostic(message, location_of(op), notes, help, severity="warning")
