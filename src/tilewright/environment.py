"""The process's environment variables. No other module reads or changes them."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


def variable(name: str) -> str:
    """Its value, or nothing if it is not set."""
    return os.environ.get(name, "")


def remembered(read: Callable[[], _T]) -> Callable[[], _T]:
    """Calls `read` again only after a change, which is quicker to see than a missing variable."""
    last: tuple[object, _T] | None = None

    @functools.wraps(read)
    def current() -> _T:
        nonlocal last
        undecoded = getattr(os.environ, "_data", os.environ)
        if last is None or last[0] != undecoded:
            last = dict(undecoded), read()
        return last[1]

    return current


def inherited() -> dict[str, str]:
    """The environment of this process, from which that of a child is made."""
    return dict(os.environ)


@contextlib.contextmanager
def exported(variables: dict[str, str]) -> Iterator[None]:
    """For a command whose work goes on in a user's script or in child processes."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
