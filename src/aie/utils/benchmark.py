"""Timing repeated runs of a design. On the simulator only `e2e` is this computer's time."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from aie._absent import refusing
from aie._errors import misuse
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from tilewright import __version__
from tilewright.frozen import frozen
from tilewright.settings import current_settings
from tilewright.target import device_named
from tilewright.xrt.hardware import choose_device, with_backend


@dataclass
class Stats:
    """`mad_us` is the median distance from the median, `p95_us` is one of the samples, and `cov`
    is the standard deviation as a share of the mean.
    """

    avg_us: float
    min_us: float
    max_us: float
    median_us: float = 0.0
    mad_us: float = 0.0
    p95_us: float = 0.0
    cov: float = 0.0
    n: int = 0
    median_se_us: float = 0.0  # The median's standard error, if the noise is normal.
    samples_us: list[float] = field(default_factory=list, repr=False)

    @classmethod
    def from_samples(cls, samples_us: Sequence[float]) -> Stats:
        ranked, count = sorted(map(float, samples_us)), len(samples_us)
        if not count:
            raise misuse("statistics need at least one sample")
        mean, median = sum(ranked) / count, float(np.median(ranked))
        spread = float(np.std(ranked, ddof=1)) if count > 1 else 0.0
        return cls(
            mean,
            ranked[0],
            ranked[-1],
            median,
            mad_us=float(np.median([abs(sample - median) for sample in ranked])),
            p95_us=ranked[math.ceil(count * 95 / 100) - 1],
            cov=spread / mean if mean > 0 else 0.0,
            n=count,
            median_se_us=spread * math.sqrt(math.pi / 2 / count),
            samples_us=list(samples_us),
        )

    @classmethod
    def of(cls, nanoseconds: Sequence[int]) -> Stats:
        return cls.from_samples([each / 1000 for each in nanoseconds])

    def as_dict(self, prefix: str = "") -> dict[str, float]:
        names = "median_us", "mad_us", "p95_us", "min_us", "max_us", "avg_us", "cov", "n"
        return {prefix + name: getattr(self, name) for name in names}


@dataclass
class BenchmarkResult:
    """`e2e` covers whole calls; `npu` only the runs, if the calls reported that."""

    e2e: Stats
    npu: Stats | None


def run_iters(
    fn: Callable[..., Any],
    *args: Any,
    warmup: int = 0,
    iters: int = 1,
    arg_sets: Sequence[Sequence[Any]] | None = None,
    **kwargs: Any,
) -> BenchmarkResult:
    """Times `iters` calls of `fn`, after `warmup` calls that do not count.

    The calls take their arguments from each of `arg_sets` in turn, if those are given.
    """
    if iters < 1 or warmup < 0:
        raise misuse(f"iters must be at least 1 and warmup at least 0, not {iters} and {warmup}")
    if arg_sets is not None and (args or not arg_sets):
        raise misuse("run_iters takes either arguments, or arg_sets with at least one set")
    turns = itertools.cycle(arg_sets or [args])
    for _ in range(warmup):
        fn(*next(turns), **kwargs)
    calls, runs = [], []
    for _ in range(iters):
        start = time.perf_counter_ns()
        returned = fn(*next(turns), **kwargs)
        calls.append(time.perf_counter_ns() - start)
        parts = returned if isinstance(returned, tuple) else (returned,)
        runs += [part.npu_time for part in parts if hasattr(part, "npu_time")]
    return BenchmarkResult(Stats.of(calls), Stats.of(runs) if runs else None)


def print_benchmark(result: BenchmarkResult) -> None:
    for label, stats in (("NPU time", result.npu), ("End-to-end", result.e2e)):
        if stats is not None:
            figures = f"{stats.avg_us:.1f} / {stats.min_us:.1f} / {stats.max_us:.1f}"
            print(f"{label:<12} (avg/min/max us): {figures}")


@frozen
class Preflight:
    npu: str
    arch: str
    device: str
    pmode: str | None  # The power mode, which `pyxrt` does not tell.


def preflight() -> Preflight:
    """The NPU that designs run on. A simulated one has that in its name."""
    driver, family = current_driver(), choose_device(current_settings()).family
    model = driver.device.get_info(driver.pyxrt.xrt_info_device.name)
    name = model if driver.is_chip else f"simulated {model}"
    return Preflight(family, device_named(family).arch.value, name, None)


def provenance(**extra: str | None) -> str:
    """One line on what makes a measurement, with those of the `extra` fields that have a value."""
    settings = with_backend(current_settings())
    own = {"tilewright": __version__, "backend": settings.backend}
    fields = own | {"npu": choose_device(settings).name} | extra
    return " | ".join(f"{name} {value}" for name, value in fields.items() if value)


if not TYPE_CHECKING:
    __getattr__ = refusing(__name__)
