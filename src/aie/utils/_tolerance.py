"""How near a kernel's output must be to its reference, as an object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie._errors import misuse
from tilewright.frozen import frozen


@frozen
class Tolerance:
    """`ulps` counts steps of bfloat16, and `rtol` is a share of |a| + |b|. With neither, and no
    `atol`, the match is exact. `range_frac` also admits that share of the largest reference.
    """

    rtol: float | None = None
    atol: float | None = None
    ulps: int | None = None
    range_frac: float | None = None
    max_mismatch_frac: float = 0.0
    note: str = ""

    def __post_init__(self) -> None:
        if self.range_frac is not None and (self.range_frac <= 0 or self.kind == "exact"):
            raise misuse("range_frac must be positive, and needs one of rtol, atol and ulps")

    @property
    def kind(self) -> str:
        loose = "exact" if (self.rtol, self.atol) == (None, None) else "relative"
        return loose if self.ulps is None else "ulps"

    @classmethod
    def exact(cls, *, note: str = "") -> Self:
        return cls(note=note)

    @classmethod
    def bf16_ulps(cls, n: int = 1, **more: Any) -> Self:
        return cls(ulps=n, **more)

    @classmethod
    def relative(cls, rtol: float = 0.128, atol: float | None = None, **more: Any) -> Self:
        return cls(rtol, atol, **more)

    @classmethod
    def lsb(cls, n: int = 1, **more: Any) -> Self:
        return cls(0.0, n + 0.5, **more)

    @classmethod
    def default_for(cls, dtype: Any) -> Self:
        shares = {"float64": 1e-4, "float32": 1e-4, "float16": 1e-2, "bfloat16": 0.128}
        return cls(shares.get(np.dtype(dtype).name))


@dataclass
class Verdict:
    ok: bool
    n_checked: int
    n_mismatch: int
    max_abs_err: float
    max_ulp_err: int | None
    first_bad_index: int | None
    detail: str

    def __bool__(self) -> bool:
        return self.ok


def bf16_ulp_distance(a: Any, b: Any) -> NDArray[Any]:
    """How many steps of bfloat16 lie between; both zeros are one number."""
    words = (np.asarray(x).astype(bfloat16).view(np.int16).astype(np.int32) for x in (a, b))
    first, second = (np.sign(word) * (word & 0x7FFF) for word in words)
    return np.asarray(abs(first - second))


def compare(
    actual: Any, expected: Any, tol: Tolerance | None = None, *, range_axis: int | None = None
) -> Verdict:
    """An infinity or a NaN must be met by its like, whatever the tolerance."""
    got, wanted = np.asarray(actual), np.asarray(expected)
    tol, is_integer = tol or Tolerance.default_for(got.dtype), got.dtype.kind in "iub"
    if got.shape != wanted.shape:
        return Verdict(False, 0, 0, np.inf, None, None, f"shape {got.shape}, not {wanted.shape}")
    if tol.kind == "ulps" and not is_integer and got.dtype.name != "bfloat16":
        raise misuse(f"a tolerance in ulps is for bfloat16, not {got.dtype}")
    wanted = wanted.astype(got.dtype) if is_integer or tol.kind != "relative" else wanted
    x, y = got.astype(np.float64), wanted.astype(np.float64)
    finite = np.isfinite(x) & np.isfinite(y)
    unlike = ~finite & (x != y) & ~(np.isnan(x) & np.isnan(y))
    x, y = np.where(finite, x, 0), np.where(finite, y, 0)
    gap, good, steps = abs(x - y), (got == wanted) | ~finite, None
    if tol.kind == "relative" or (tol.kind == "ulps" and not is_integer):
        good |= gap < np.maximum(tol.atol or 0, (tol.rtol or 0) * (abs(x) + abs(y)))
        if tol.range_frac:
            good |= gap <= tol.range_frac * abs(y).max(range_axis, keepdims=True, initial=0)
        if tol.ulps is not None:
            distance = bf16_ulp_distance(x, y)
            good, steps = good | (distance <= tol.ulps), int(distance.max(initial=0))
    bad = np.flatnonzero(~good | unlike)
    ok = not unlike.any() and len(bad) <= tol.max_mismatch_frac * got.size
    first, worst = int(bad[0]) if len(bad) else None, float(gap.max(initial=0))
    detail = f"{len(bad)} of {got.size} differ, from element {first} on, by up to {worst:.4g}"
    return Verdict(ok, got.size, len(bad), worst, steps, first, "ok" if ok else detail)
