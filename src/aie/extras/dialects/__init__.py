"""The standard dialects under a second name. Here both names have the conveniences."""

import sys

from aie.dialects import arith, func, memref, scf, vector

__all__ = ["arith", "func", "memref", "scf", "vector"]

# Before 2026 these modules were in a subpackage `ext`.
ext = sys.modules[f"{__name__}.ext"] = sys.modules[__name__]
sys.modules.update(
    (f"{package}.{name}", globals()[name])
    for package in (__name__, f"{__name__}.ext")
    for name in __all__
)
