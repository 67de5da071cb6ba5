"""The process's environment variables. No other module reads or changes them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator


def variable(name: str) -> str:
    """Its value, or nothing if it is not set."""
    return os.environ.get(name, "")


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
