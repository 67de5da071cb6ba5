"""Kernels that set a core's modes. A core starts out rounding down."""

from __future__ import annotations

from enum import StrEnum, auto

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import bind
from aie.iron.kernels.contract import KernelContract, Trace


class RoundingMode(StrEnum):
    FLOOR = auto()
    CEIL = auto()
    POSITIVE_INF = auto()
    NEGATIVE_INF = auto()
    SYMMETRIC_INF = auto()
    SYMMETRIC_ZERO = auto()
    CONV_EVEN = auto()
    CONV_ODD = auto()


def set_rounding(mode: RoundingMode = RoundingMode.CONV_EVEN) -> ExternalFunction:
    """`()` sets the mode for the kernels that the core calls afterwards."""
    flag = f"-DROUNDING_MODE={RoundingMode(mode)}"
    contract = KernelContract((), trace=Trace.none("it only sets a register"))
    return bind("set_rounding_mode", "set_rounding.cc", [], flag, contract=contract)


def conv_even() -> ExternalFunction:
    """Rounds as NumPy does."""
    return set_rounding(RoundingMode.CONV_EVEN)
