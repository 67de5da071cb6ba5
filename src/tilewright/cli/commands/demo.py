"""Multiplies two matrices on the whole array, and checks the result against NumPy."""

from __future__ import annotations

import argparse
import time

from tilewright.diagnostics import DesignError, InputError
from tilewright.environment import exported, inherited
from tilewright.settings import current_settings
from tilewright.xrt.hardware import choose_device


def main(argv: list[str]) -> int:
    from tilewright.demo.matmul import FORMATS
    from tilewright.demo.problem import MAX_SIZE, Problem

    parser = argparse.ArgumentParser(prog="tilewright demo", description=__doc__)
    parser.add_argument(
        "--size", type=int, default=512, metavar="N", help="multiply N by N matrices"
    )
    parser.add_argument("--dtype", choices=FORMATS, default="int16", help="the inputs' type")
    parser.add_argument("--tune", action="store_true", help="first find the fastest tiles")
    options = parser.parse_args(argv)
    if not 1 <= options.size <= MAX_SIZE:
        raise InputError(f"--size is {options.size}, but must be from 1 to {MAX_SIZE}")
    problem = Problem(options.size, options.dtype)
    device = choose_device(current_settings()).name
    shape = f"{options.size}x{options.size}"
    print(
        f"{shape} @ {shape} in {options.dtype}, on {problem.cores} cores of a {device}",
        flush=True,
    )
    tiling = {}
    if options.tune:
        print(tuned := problem.tune(), flush=True)
        tiling = tuned.best
    start = time.perf_counter()
    with exported({"TILEWRIGHT_PROGRESS": "1"} | inherited()):
        npu_time = problem.run(**tiling)
    print(f"compiled and ran in {time.perf_counter() - start:.2f} s")
    print(f"a chip would take about {npu_time / 1e6:.2f} ms")
    if wrong := problem.wrong_elements():
        raise DesignError(f"{wrong} elements differ from NumPy's")
    print("PASS: every element matches NumPy")
    return 0
