"""Floating point on indices, worked out ahead. Resizing an image finds its addresses so."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewright.triton.pointers import Array
from tilewright.triton.scalars import HALVES, symbol
from tilewright.triton.ttir import Op, literal

_IN_NUMPY = "floor ceil trunc rint sqrt exp exp2 log log2"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "precise_divf": np.divide,
    "precise_sqrt": np.sqrt,
    "negf": np.negative,
    "absf": np.abs,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "select": np.where,
    "nearbyint": np.rint,
    "sitofp": np.positive,
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
}
_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
_FIRST_UNORDERED = 8


def _name(op: Op) -> str:
    return symbol(op) if op.name == "tt.extern_elementwise" else op.name.partition(".")[2]


def _compared(predicate: int, a: Array, b: Array) -> Array | None:
    """The predicates of `arith.cmpf` are ordered tests from 1, and the same unordered from 8."""
    number = predicate - _FIRST_UNORDERED if predicate >= _FIRST_UNORDERED else predicate - 1
    if number not in range(len(_TESTS)):
        return None
    return np.where(np.isnan(a) | np.isnan(b), predicate >= _FIRST_UNORDERED, _TESTS[number](a, b))


def evaluate(op: Op, operands: Sequence[Array]) -> Array | None:
    """The result of an op that takes or gives float32, if it is one of those that are known."""
    if any(value.element in HALVES for value in (*op.operands, op.result)):
        return None
    with np.errstate(all="ignore"):
        if op.name == "arith.constant":
            text = literal(op)
            is_bits = text.startswith("0x")
            number = np.uint32(int(text, 16)).view(np.float32) if is_bits else np.float32(text)
            return np.full((1,) * len(op.result.shape), number)
        if op.name == "arith.cmpf":
            return _compared(op.number("predicate"), *operands)
        if op.name in ("arith.fptosi", "arith.fptoui"):  # As `whole` in runtime/scalars.h.
            return np.where(np.abs(operands[0]) < 2**63, operands[0], 0).astype(np.int64)
        if (function := _FUNCTIONS.get(_name(op))) is None:
            return None
        wide = (each.astype(np.float64) if each.dtype.kind == "f" else each for each in operands)
        return np.asarray(function(*wide)).astype(np.float32)
