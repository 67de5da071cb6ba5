"""Default names, and keywords that were renamed between releases of the API."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_counts: ContextVar[Counter[str]] = ContextVar("name_counts", default=Counter())  # noqa: B039


def fresh_name(prefix: str) -> str:
    counts = _counts.get()
    counts[prefix] += 1
    return f"{prefix}{counts[prefix] - 1}"


@contextmanager
def repeatable_names() -> Iterator[None]:
    """Names given inside are free again after, so a design gets the same ones each time."""
    token = _counts.set(_counts.get().copy())
    try:
        yield
    finally:
        _counts.reset(token)


def formerly(**names: str) -> Callable[[_Function], _Function]:
    """Lets each keyword be passed under the older name given for it."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def renaming(*args: Any, **named: Any) -> Any:
            older = {new: named.pop(old) for new, old in names.items() if old in named}
            return function(*args, **older, **named)

        return cast(_Function, renaming)

    return decorate


def accepts_placement(function: _Function) -> _Function:
    return formerly(tile="placement")(function)
