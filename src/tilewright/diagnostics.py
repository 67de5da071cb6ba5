"""What Tilewright tells its users: source locations, diagnostics, and the errors carrying them."""

from __future__ import annotations

import linecache
import os
import sys
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Literal, NamedTuple

from tilewright.environment import variable
from tilewright.frozen import frozen

if TYPE_CHECKING:
    from tilewright.sim.state import ArrayState

Severity = Literal["error", "warning", "remark"]

_SOURCE_ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_OUR_FOLDERS = tuple(os.path.join(_SOURCE_ROOT, name, "") for name in ("aie", "tilewright"))
_PLUMBING_MODULES = ("contextlib", "functools", "xdsl.")
_COMMAND_FILE = os.path.join(_SOURCE_ROOT, "tilewright", "entry.py")
_LONGEST_QUOTE = 160


class Location(NamedTuple):
    """A place in a user's file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.file, *(str(n) for n in (self.line, self.column) if n)])

    def source_line(self) -> str:
        """The text of the line, or nothing if the file cannot be read any more."""
        return linecache.getline(self.file, self.line).rstrip().lstrip("\ufeff")


def remember_source(name: str, text: str) -> None:
    """Lets messages quote source that is in no file."""
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)


def is_ours(file: str) -> bool:
    return file.startswith(_OUR_FOLDERS)


def caller_location() -> Location | None:
    """The innermost line on the Python stack that belongs to the user rather than to us."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if file == _COMMAND_FILE:
            return None  # Further out there is only the script that launched the command.
        if not file.startswith(_OUR_FOLDERS):
            module = frame.f_globals.get("__name__") or ""
            generated = file == "<string>" and module.startswith(("aie.", "tilewright."))
            if not (generated or module.startswith(_PLUMBING_MODULES)):
                return Location(file, frame.f_lineno)
        frame = frame.f_back
    return None


@frozen
class Note:
    """One further fact of a diagnostic, with the line that it is about."""

    message: str
    location: Location | None = None


@frozen
class Diagnostic:
    """What happened, where, and what to do. `kind` names a finding, as in `error[deadlock]`."""

    message: str
    location: Location | None = None
    notes: tuple[Note, ...] = ()
    help: str | None = None
    kind: str | None = None
    severity: Severity = "error"

    def __str__(self) -> str:
        label = f"{self.severity}[{self.kind}]" if self.kind else self.severity
        where = f"{self.location}: " if self.location else ""
        lines = [f"{where}{label}: {self.message}", *_quote(self.location)]
        for note in self.notes:
            quote = _quote(note.location)
            same_file = note.location and self.location and note.location.file == self.location.file
            suffix = f" ({note.location})" if note.location and not (quote and same_file) else ""
            lines += [f"  {note.message}{suffix}", *quote]
        if self.help:
            lines.append(f"  help: {self.help}")
        return "\n".join(lines)


def _quote(location: Location | None) -> list[str]:
    if location is None or not (text := location.source_line()):
        return []
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + " ..."
    return [f"{location.line:5} | {text}"]


def _print_uncaught(
    kind: type[BaseException], error: BaseException, stack: TracebackType | None
) -> None:
    """An error of ours already names the user's line, which a traceback would bury.

    Python has no way but this hook to say so. It is set only once there is such an error, and
    never in place of a program's own.
    """
    if isinstance(error, TilewrightError):
        print(error, file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, stack)


class TilewrightError(Exception):
    """A failure that is the user's to mend. Commands print it without a traceback."""

    exit_status = 1

    def __init__(
        self,
        message: str | Diagnostic,
        location: Location | None = None,
        *,
        notes: tuple[Note, ...] = (),
        help: str | None = None,
        kind: str | None = None,
        further: tuple[Diagnostic, ...] = (),
    ) -> None:
        if isinstance(message, str):
            message = Diagnostic(message, location, notes, help, kind)
        super().__init__(message)
        self.diagnostic = message
        self.diagnostics = (message, *further)
        if sys.excepthook is sys.__excepthook__ and not variable("TILEWRIGHT_TRACEBACK"):
            sys.excepthook = _print_uncaught

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class DesignError(TilewrightError, RuntimeError):
    """The design does not compile, or failed while it ran. In that case, `state` is the array as
    it stopped."""

    state: ArrayState | None = None


class MissingName(TilewrightError, ModuleNotFoundError):
    """A program imports something of mlir-aie's that Tilewright lacks."""


class InputError(TilewrightError, ValueError):
    """A command was used wrongly, or a file cannot be read as what it claims to be."""

    exit_status = 2
