"""Timing repeated runs of a design. On the simulator only `e2e` is this computer's time."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from aie._errors import misuse


@dataclass
class Stats:
    avg_us: float
    min_us: float
    max_us: float

    @classmethod
    def of(cls, nanoseconds: Sequence[int]) -> Stats:
        mean = sum(nanoseconds) / len(nanoseconds)
        return cls(mean / 1000, min(nanoseconds) / 1000, max(nanoseconds) / 1000)


@dataclass
class BenchmarkResult:
    """`e2e` covers whole calls; `npu` only the runs, if the calls reported that."""

    e2e: Stats
    npu: Stats | None


def run_iters(
    fn: Callable[..., Any], *args: Any, warmup: int = 0, iters: int = 1, **kwargs: Any
) -> BenchmarkResult:
    """Times `iters` calls of `fn`, after `warmup` calls that do not count."""
    if iters < 1 or warmup < 0:
        raise misuse(f"iters must be at least 1 and warmup at least 0, not {iters} and {warmup}")
    for _ in range(warmup):
        fn(*args, **kwargs)
    calls, runs = [], []
    for _ in range(iters):
        start = time.perf_counter_ns()
        returned = fn(*args, **kwargs)
        calls.append(time.perf_counter_ns() - start)
        parts = returned if isinstance(returned, tuple) else (returned,)
        runs += [part.npu_time for part in parts if hasattr(part, "npu_time")]
    return BenchmarkResult(Stats.of(calls), Stats.of(runs) if runs else None)


def print_benchmark(result: BenchmarkResult) -> None:
    for label, stats in (("NPU time", result.npu), ("End-to-end", result.e2e)):
        if stats is not None:
            figures = f"{stats.avg_us:.1f} / {stats.min_us:.1f} / {stats.max_us:.1f}"
            print(f"{label:<12} (avg/min/max us): {figures}")
