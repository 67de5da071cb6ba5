"""Loops for a worker that goes through an image by rows.

Each holds one object of `of_wts` throughout, and passes it (or None) to `do_kernel`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aie.iron.controlflow import range_

_Step = Callable[..., Any]


@contextmanager
def _holding(*ends: Any) -> Iterator[list[Any]]:
    yield [end and end.acquire(1) for end in ends]
    for end in filter(None, ends):
        end.release(1)


def _in_lockstep(ends: tuple[Any, ...], count: int, do_kernel: _Step, of_wts: Any) -> None:
    with _holding(of_wts) as weights:
        for _ in range_(count):
            with _holding(*ends) as rows:
                do_kernel(*rows, *weights)


def row_at_a_time(
    of_in: Any, of_out: Any, *, n_rows: int, do_kernel: _Step, of_wts: Any = None
) -> None:
    """Calls `do_kernel(row, result, weights)`."""
    _in_lockstep((of_in, of_out), n_rows, do_kernel, of_wts)


def row_at_a_time_tiled(
    of_in: Any,
    of_out: Any,
    *,
    n_rows: int,
    n_tiles_per_row: int,
    do_kernel: _Step,
    of_wts: Any = None,
) -> None:
    """Calls `do_kernel(piece, result, weights)` for each piece of each row."""
    _in_lockstep((of_in, of_out), n_rows * n_tiles_per_row, do_kernel, of_wts)


def row_at_a_time_with_skip(
    of_in: Any, of_out: Any, of_skip: Any, *, n_rows: int, do_kernel: _Step, of_wts: Any = None
) -> None:
    """Calls `do_kernel(row, result, skipped, weights)`."""
    _in_lockstep((of_in, of_out, of_skip), n_rows, do_kernel, of_wts)


def sliding_3row(
    of_in: Any, of_out: Any, *, n_out_rows: int, do_kernel: _Step, of_wts: Any = None
) -> None:
    """Calls `do_kernel(above, row, below, result, weights, part)`.

    `part` is 0 for the top row, 2 for the bottom row and 1 between; an edge row stands in for
    its missing neighbour.
    """

    def step(part: int, window: tuple[int, int, int], done_with: int) -> None:
        rows = of_in.acquire(max(window) + 1)
        do_kernel(*(rows[n] for n in window), of_out.acquire(1), *weights, part)
        if done_with:
            of_in.release(done_with)
        of_out.release(1)

    with _holding(of_wts) as weights:
        step(0, (0, 0, 1), 0)
        for _ in range_(n_out_rows - 2):
            step(1, (0, 1, 2), 1)
        step(2, (0, 1, 1), 2)
