"""By how much floating-point results miss a reference, in units in the last place (ulps)."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import Any

import ml_dtypes
import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import ArrayLike, DTypeLike, NDArray

from aie._errors import misuse, wrong_type
from tilewright.frozen import frozen

__all__ = ["ErrorStats", "all_bf16", "error_stats", "round_to", "ulp_distance", "ulp_size"]


def _finfo(dtype: DTypeLike) -> Any:
    try:
        return ml_dtypes.finfo(np.dtype(dtype))  # type: ignore[no-untyped-call]
    except ValueError:
        advice = "compare integers with aie.utils.verify.compare"
        raise wrong_type(f"ulps are for floats, not {np.dtype(dtype)}", advice) from None


def _exact(x: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):  # A signalling NaN is widened like any other.
        return np.asarray(x, np.float64)


def ulp_size(x: ArrayLike, dtype: DTypeLike) -> NDArray[np.float64]:
    """The step between neighbouring numbers of `dtype` at each `x`; NaN where `x` is not finite."""
    info, values = _finfo(dtype), _exact(x)
    binade = np.frexp(np.fmax(abs(values), float(info.smallest_normal)))[1] - 1
    return np.where(np.isfinite(values), np.ldexp(float(info.eps), binade), np.nan)


def round_to(x: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """To nearest, and ties to even. A plain cast to bfloat16 may round twice, by way of float32."""
    values, step = _exact(x), ulp_size(x, dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(np.isnan(step), values, np.rint(values / step) * step).astype(dtype)


def ulp_distance(a: ArrayLike, b: ArrayLike, dtype: DTypeLike = bfloat16) -> NDArray[np.int64]:
    """How many steps of `dtype` lie between. Both zeros are one number, infinity follows the
    greatest one, and NaNs have no place. A distance beyond int64 is given as its limit.
    """
    width = _finfo(dtype).bits // 8
    first, second = (np.asarray(x).astype(dtype).view(f"i{width}") for x in (a, b))
    x, y = ((word & np.iinfo(word.dtype).max).astype(np.int64) for word in (first, second))
    across_zero = x + np.minimum(y, np.iinfo(np.int64).max - x)
    return np.asarray(np.where((first < 0) == (second < 0), abs(x - y), across_zero))


def all_bf16(*, nan: bool = True, inf: bool = True, subnormal: bool = True) -> NDArray[Any]:
    """Every bfloat16 in the order of its bits, less the kinds that are turned off."""
    bits = np.arange(2**16).astype(np.uint16)
    size, least_normal, infinity = bits & 0x7FFF, 0x80, 0x7F80
    wanted = (nan | (size <= infinity)) & (inf | (size != infinity))
    wanted &= subnormal | (size == 0) | (size >= least_normal)
    return np.asarray(bits[wanted].view(bfloat16))


@frozen
class ErrorStats:
    """`max_ulp` counts from the rounded reference, and `max_ulp_error` from the exact one.

    Indices are into the flattened results. A NaN on either side takes no part in the errors;
    one with no NaN opposite counts in `nan_mismatch` and in `not_correctly_rounded`.
    """

    dtype: str
    n: int
    not_correctly_rounded: int
    max_ulp: int
    worst_index: int | None
    worst_got: float | None
    worst_ref: float | None
    mean_ulp: float
    ulp_histogram: dict[int, int]
    max_ulp_error: float
    max_abs: float
    max_abs_index: int | None
    max_rel: float
    max_rel_index: int | None
    nan_mismatch: int

    def as_dict(self) -> dict[str, Any]:
        """In a form that JSON keeps."""
        histogram = {str(ulps): count for ulps, count in self.ulp_histogram.items()}
        return asdict(self) | {"ulp_histogram": histogram}

    def summary(self) -> str:
        text = (
            f"{self.not_correctly_rounded} not correctly rounded of {self.n} {self.dtype}; "
            f"up to {self.max_ulp} ulp off, {self.mean_ulp:.3g} on average; errors reach "
            f"{self.max_abs:.3g} absolute and {self.max_rel:.3g} relative"
        )
        if self.max_ulp:
            text += f"; element {self.worst_index} is {self.worst_got!r}, not {self.worst_ref!r}"
        return text + f"; {self.nan_mismatch} with a NaN on one side" * bool(self.nan_mismatch)


def _peak(errors: NDArray[np.float64]) -> tuple[float, int | None]:
    return (float(errors.max()), int(errors.argmax())) if errors.size else (0.0, None)


def error_stats(got: ArrayLike, ref: ArrayLike, dtype: DTypeLike | None = None) -> ErrorStats:
    """Measures results against a more precise reference, in steps of `dtype` or of their own."""
    kind = np.asarray(got).dtype if dtype is None else np.dtype(dtype)
    results, truth = _exact(np.asarray(got).astype(kind)).ravel(), _exact(ref).ravel()
    if results.size != truth.size:
        raise misuse(f"there are {results.size} results for {truth.size} values of the reference")
    best = _exact(round_to(truth, kind))
    comparable = np.flatnonzero(~np.isnan(results) & ~np.isnan(truth))
    lone_nans = int(np.sum(np.isnan(results) ^ np.isnan(truth)))
    steps = ulp_distance(results[comparable], best[comparable], kind)

    # An overflow that the reference also has when it is rounded is no error.
    off = comparable[(results != np.where(np.isinf(results), best, truth))[comparable]]
    absolute, relative, in_ulps = np.zeros((3, results.size))
    with np.errstate(all="ignore"):
        absolute[off] = abs(results[off] - truth[off])
        relative[off] = np.nan_to_num(absolute[off] / abs(truth[off]), nan=np.inf, posinf=np.inf)
        in_ulps[off] = np.fmax(absolute[off] / ulp_size(truth[off], kind), 0)

    most = int(steps.max(initial=0))
    tied = comparable[steps == most][::-1]
    worst = int(tied[in_ulps[tied].argmax()]) if tied.size else None
    return ErrorStats(
        kind.name,
        results.size,
        int(np.count_nonzero(steps)) + lone_nans,
        most,
        worst,
        None if worst is None else float(results[worst]),
        None if worst is None else float(truth[worst]),
        float(steps.mean()) if steps.size else 0.0,
        dict(sorted(Counter(steps.tolist()).items())),
        _peak(in_ulps)[0],
        *_peak(absolute),
        *_peak(relative),
        lone_nans,
    )
