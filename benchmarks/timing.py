"""What the measurements share."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

IMPORT = "python -c 'import numpy'"


class Measurement(NamedTuple):
    name: str
    measure: Callable[[], tuple[float, float]]  # Our seconds, and the yardstick's.
    yardstick: str
    target: float


def best_of(count: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def importing_numpy() -> float:
    return best_of(5, lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True))
