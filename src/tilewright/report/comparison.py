"""Compares the runs in two files of `tilewright run --json`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import zip_longest
from typing import Any

from tilewright.diagnostics import InputError
from tilewright.frozen import frozen
from tilewright.report.json_output import JSON_VERSION

_FIRST_CLOCK = 10**9  # Of the files that name none.


@frozen
class Timed:
    """A design's last run. `kernels` are the cycles of one call, by name."""

    microseconds: float
    cycles: int
    finished: bool
    bottleneck: str | None
    kernels: dict[str, float] = field(default_factory=dict)


def read_designs(text: str, name: str) -> list[Timed]:
    """In the order of their first runs."""
    try:
        content = json.loads(text)
        if content["version"] != JSON_VERSION:
            raise ValueError(f"its version is {content['version']}")
        runs = enumerate(content["runs"])
        return list({run.get("design", n): _timed(run) for n, run in runs}.values())
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"'{name}' is not a file of `tilewright run --json`: {cause}") from None


def _timed(run: dict[str, Any]) -> Timed:
    return Timed(
        run["cycles"] * 1e6 / run.get("cycles_per_second", _FIRST_CLOCK),
        run["cycles"],
        run["finished"],
        run.get("bottleneck", {}).get("name"),
        {kernel["name"]: kernel["cycles"] / kernel["calls"] for kernel in run.get("kernels", ())},
    )


def comparison_text(before: Sequence[Timed], after: Sequence[Timed]) -> str:
    lines = []
    for number, (old, new) in enumerate(zip_longest(before, after), 1):
        if old and new:
            lines += [f"design {number}", *_changes(old, new)]
        else:
            lines.append(f"design {number} is only in the {'first' if old else 'second'} file")
    return "\n".join(lines) or "nothing ran on the NPU"


def _changes(old: Timed, new: Timed) -> Iterator[str]:
    for which, run in (("first", old), ("second", new)):
        if not run.finished:
            yield f"  the {which} run failed, so its time says little"
    yield _row("time in us", old.microseconds, new.microseconds, ",.1f")
    yield _row("cycles", old.cycles, new.cycles)
    for name in old.kernels | new.kernels:
        yield _row(f"cycles a call of {name}", old.kernels.get(name), new.kernels.get(name))
    if old.bottleneck != new.bottleneck:
        yield f"  bottleneck: {old.bottleneck} -> {new.bottleneck}"


def _row(label: str, old: float | None, new: float | None, form: str = ",.0f") -> str:
    first, second = ("-" if value is None else format(value, form) for value in (old, new))
    change = f"{new / old - 1:+.1%}" if old and new is not None else ""
    return f"{first:>13} ->{second:>13}{change:>10}  {label}"
