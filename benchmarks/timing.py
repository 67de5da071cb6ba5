"""What the measurements share."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

IMPORT = "python -c 'import numpy'"


class Result(NamedTuple):
    seconds: float
    yardstick: float
    remark: str = ""


class Measurement(NamedTuple):
    name: str
    measure: Callable[[], tuple[float, float] | Result]
    yardstick: str
    target: float | None

    def result(self) -> str:
        ours, theirs, remark = Result(*self.measure())
        target = f" (target {self.target:g})" if self.target else ""
        return (
            f"{self.name}: {ours * 1e3:.0f} ms, {ours / theirs:.3g} x {self.yardstick}"
            f"{target}{remark and '; '}{remark}"
        )


def best_of(count: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def importing_numpy() -> float:
    return best_of(5, lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True))
