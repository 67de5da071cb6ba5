"""The demo's whole-array matmul, already compiled, beside NumPy's."""

from __future__ import annotations

from functools import partial

import numpy as np

from benchmarks.timing import Measurement, best_of
from tilewright.demo.problem import Problem

SIZE = 2048


def simulation(dtype: str) -> tuple[float, float]:
    problem = Problem(SIZE, dtype)
    problem.run()
    assert problem.wrong_elements() == 0
    a, b = (matrix.astype(np.float32) for matrix in problem.inputs)
    product = np.empty_like(a)
    # In turns, so that other work on the machine slows both alike.
    turns = [
        (best_of(1, problem.run), best_of(1, lambda: np.matmul(a, b, out=product)))
        for _ in range(7)
    ]
    return min(ours for ours, _ in turns), min(theirs for _, theirs in turns)


MEASUREMENTS = [
    Measurement(f"{SIZE}^3 {dtype} matmul", partial(simulation, dtype), "NumPy in float32", 2)
    for dtype in ("int16", "bf16")
]
