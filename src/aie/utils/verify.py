"""Comparing a design's output with a reference."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.utils._tolerance import Tolerance as Tolerance
from aie.utils._tolerance import Verdict as Verdict
from aie.utils._tolerance import bf16_ulp_distance as bf16_ulp_distance
from aie.utils._tolerance import compare as compare
from aie.utils.benchmark import BenchmarkResult, print_benchmark

_RELATIVE_TOLERANCE = 0.128
_FLOAT32 = np.finfo(np.float32)


def nearly_equal(
    a: Any, b: Any, *, rtol: float = _RELATIVE_TOLERANCE, atol: float | None = None
) -> NDArray[np.bool_]:
    """Where, in float32, |a - b| is below `atol` or below `rtol` times |a| + |b|."""
    x, y = np.asarray(a, np.float32), np.asarray(b, np.float32)
    with np.errstate(all="ignore"):
        gap, scale = abs(x - y), np.minimum(abs(x) + abs(y), _FLOAT32.max)
        close = (gap < rtol * scale) | (gap < (_FLOAT32.tiny if atol is None else atol))
    return np.asarray(close | (x == y))


def count_mismatches(
    actual: Any,
    ref: Any,
    *,
    rtol: float = _RELATIVE_TOLERANCE,
    atol: float | None = None,
    stop_at_nonfinite: bool = True,
) -> tuple[int, int]:
    """How many elements differ, and how many were compared."""
    x, y = (np.asarray(values, np.float32).ravel() for values in (actual, ref))
    if x.size != y.size:
        raise misuse(f"actual and ref need the same shape, but have {x.size} and {y.size} elements")
    compared = x.size
    if stop_at_nonfinite:
        compared = int(min(np.flatnonzero(~np.isfinite(x) | ~np.isfinite(y))[:1], default=x.size))
    close = nearly_equal(x[:compared], y[:compared], rtol=rtol, atol=atol)
    return int(np.count_nonzero(~close)), compared


def assert_pass(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    fail_msg: str | None = None,
    print_pass: bool = True,
) -> None:
    """Prints `PASS!` or exits with `FAIL!`. Without a tolerance the match must be exact."""
    if rtol is None and atol is None:
        failed = not np.array_equal(actual, expected)
    else:
        rtol = _RELATIVE_TOLERANCE if rtol is None else rtol
        failed = count_mismatches(actual, expected, rtol=rtol, atol=atol)[0] > 0
    if failed:
        sys.exit(f"FAIL! {fail_msg or ''}".rstrip())
    if print_pass:
        print("PASS!")


def assert_close_with_benchmark(
    actual: Any,
    expected: Any,
    *,
    bench: BenchmarkResult,
    ops: float | None = None,
    gflops_fmt: str = ".2f",
    float_rtol: float = 0.05,
    float_atol: float = 0.5,
    tolerance: Tolerance | None = None,
    fail_msg: str | None = None,
    mismatch_indices: bool = False,
) -> None:
    """`assert_pass`, exact for integers, with the timings printed before the verdict."""
    exact = np.asarray(expected).dtype.kind in "iu"
    if exact and mismatch_indices and np.shape(actual) == np.shape(expected):
        places = np.argwhere(np.not_equal(actual, expected))[:5].tolist()
        fail_msg = f"{fail_msg or 'the output differs'} (first at {places})"
    rtol, atol = (None, None) if exact else (float_rtol, float_atol)
    if tolerance is None:
        assert_pass(actual, expected, rtol=rtol, atol=atol, fail_msg=fail_msg, print_pass=False)
    elif not (verdict := compare(actual, expected, tolerance)):
        sys.exit(f"FAIL! {fail_msg or 'the output differs'}: {verdict.detail}")
    print()
    print_benchmark(bench)
    if ops is not None and bench.npu is not None:
        print(f"{'NPU GFLOPS':<30}: {ops / bench.npu.avg_us / 1000:{gflops_fmt}}")
    print("PASS!")
