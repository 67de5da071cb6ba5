"""What every command does around its work: errors become a message and an exit status."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Sequence

from tilewright.diagnostics import TilewrightError


def run_command(command: Callable[[list[str]], int], argv: Sequence[str] | None) -> int:
    """Runs `command`, turning the user's errors into a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A design's names may hold anything.
    try:
        return command(list(sys.argv[1:] if argv is None else argv))
    except TilewrightError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except MemoryError:
        print("error: there is not enough memory for this input", file=sys.stderr)
        return 2
    except BrokenPipeError:
        return 141
