"""The demo's whole-array matmul, already compiled, beside NumPy's."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.timing import Measurement, best_of
from tilewright import configured
from tilewright.demo.problem import Problem

SIZE = 2048
TARGETS = {"int16": 0.8, "bf16": 1.2}

# NumPy chooses its threads as it is imported, so this needs a process of its own.
ON_ALL_THREADS = f"""
import timeit, numpy as np
a, b, product = np.ones((3, {SIZE}, {SIZE}), np.float32)
print(min(timeit.repeat(lambda: np.matmul(a, b, out=product), number=1, repeat=3)))
"""


def numpy_on_one_thread() -> Callable[[], float]:
    a, b, product = np.ones((3, SIZE, SIZE), np.float32)
    return lambda: best_of(1, lambda: np.matmul(a, b, out=product))


def numpy_on_all_threads() -> Callable[[], float]:
    unlimited = {name: text for name, text in os.environ.items() if not name.endswith("_THREADS")}
    command = [sys.executable, "-c", ON_ALL_THREADS]
    return lambda: float(subprocess.check_output(command, env=unlimited))


def simulation(
    dtype: str, threads: int, yardstick: Callable[[], Callable[[], float]]
) -> tuple[float, float]:
    with configured(threads=threads):
        problem, time_numpy = Problem(SIZE, dtype), yardstick()
        problem.run()
        assert problem.wrong_elements() == 0
        # In turns, so that other work on the machine slows both alike.
        turns = [(best_of(1, problem.run), time_numpy()) for _ in range(7)]
    return min(ours for ours, _ in turns), min(theirs for _, theirs in turns)


MEASUREMENTS = [
    Measurement(f"{SIZE}^3 {dtype} matmul{how}", partial(simulation, dtype, *run), against, most)
    for dtype, target in TARGETS.items()
    for how, run, against, most in (
        ("", (0, numpy_on_one_thread), "NumPy in float32", target),
        (" on one thread", (1, numpy_on_one_thread), "NumPy in float32", None),
        (" beside all of NumPy", (0, numpy_on_all_threads), "NumPy on all threads", None),
    )
]
