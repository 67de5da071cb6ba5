"""Loops and branches that the device runs. Python's own run once, while the design is built."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from aie.dialects.scf import else_, for_, if_, yield_
from aie.iron._host.task import Task

__all__ = ["else_", "if_", "range_", "yield_"]


def range_(*bounds: Any, iter_args: Sequence[Any] | None = None, **options: Any) -> Iterator[Any]:
    """Like `range`. With `iter_args`, which may be tasks, it gives (index, carried, results)."""
    if not iter_args:
        return for_(*bounds, **options)

    def like_arguments(values: Any) -> Any:
        pairs = zip(iter_args, values if len(iter_args) > 1 else [values], strict=True)
        wrapped = tuple(Task(value) if isinstance(arg, Task) else value for arg, value in pairs)
        return wrapped if len(wrapped) > 1 else wrapped[0]

    steps = for_(*bounds, **options | {"iter_args": iter_args})
    return ((i, like_arguments(inner), like_arguments(outer)) for i, inner, outer in steps)
