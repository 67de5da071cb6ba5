"""Tells a user at a terminal what is going on, once that has taken over two seconds.

It writes whole lines, so that nothing which a design prints meanwhile is disturbed.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from tilewright.settings import shows_progress

FIRST_WORD = 2.0  # Seconds. The pauses then double, up to the longest.
_LONGEST_PAUSE = 30.0
_TICK = 0.1


@dataclass(eq=False, repr=False)
class _Activity:
    doing: str
    began: float
    told: float = 0  # How long it had lasted when it was last told of.


class _Teller:
    """Its thread lives only while there is something to watch."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._activities: list[_Activity] = []
        self._thread: threading.Thread | None = None

    def begin(self, doing: str) -> _Activity:
        with self._lock:
            self._activities.append(begun := _Activity(doing, time.monotonic()))
            if self._thread is None or not self._thread.is_alive():  # As after a fork.
                self._thread = threading.Thread(target=self._watch, daemon=True)
                self._thread.start()
        return begun

    def end(self, ended: _Activity) -> None:
        with self._lock:
            self._activities.remove(ended)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                if not self._activities:
                    self._thread = None
                    return
                self._tell(self._activities[0], self._activities[-1])

    @staticmethod
    def _tell(whole: _Activity, part: _Activity) -> None:
        lasted = time.monotonic() - whole.began
        if lasted >= whole.told + min(max(whole.told, FIRST_WORD), _LONGEST_PAUSE):
            whole.told = lasted
            doing = ": ".join(dict.fromkeys((whole.doing, part.doing)))
            with contextlib.suppress(OSError, ValueError):  # The terminal may have gone.
                sys.stderr.write(f"tilewright: {doing} ({lasted:.0f} s) ...\n")


@functools.cache
def _teller() -> _Teller:
    """The terminal belongs to the process, so this does too."""
    return _Teller()


@contextlib.contextmanager
def activity(doing: str) -> Iterator[None]:
    """The outermost activity is the one that is timed, and the innermost says how far it is."""
    if not shows_progress():
        yield
        return
    begun = _teller().begin(doing)
    try:
        yield
    finally:
        _teller().end(begun)
