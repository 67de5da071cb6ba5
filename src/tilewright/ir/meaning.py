"""The attribute `python`: the op stands for a Python operator, and must give its number."""

from __future__ import annotations

from xdsl.ir import Operation

_NEGATIVE = (
    "uses a negative index, which Python counts from the end and the device does not",
    "add the array's length to the index",
)
_SHIFT = (
    "shifts by less than 0 or by at least the type's width, which the device leaves undefined",
    "limit the amount, for example with arith.minsi",
)
_REMAINDER = (
    "takes `%` of numbers of unlike sign, where the device truncates and Python floors",
    "add the divisor first, as in (i + n - 1) % n, or ask for truncation with arith.remsi",
)
#: What a core does when such an op differs from Python, and the way out.
DIFFERENCES = {
    "arith.remsi": _REMAINDER,
    "arith.remf": _REMAINDER,
    "arith.divsi": (
        "computes on with an inexact `/` of integers, which the device truncates",
        "divide with //, or ask for truncation with arith.divsi",
    ),
    "arith.cmpi": (
        "compares a negative number with a loop index, and an index is compared as unsigned",
        "write i >= 1 for i - 1 >= 0, or compare with arith.cmpi('sge', ...)",
    ),
    "arith.cmpf": (
        "applies `!=` to a NaN, which is true in Python and false on the device",
        "compare with arith.cmpf('une', ...)",
    ),
    "arith.index_cast": (
        "converts between an index and an integer that cannot hold the same number",
        "widen the integer first: a truth value with arith.extui, any other with arith.extsi",
    ),
    "arith.shli": _SHIFT,
    "arith.shrsi": _SHIFT,
    "memref.load": _NEGATIVE,
    "memref.store": _NEGATIVE,
    "memref.subview": _NEGATIVE,
    "memref.copy": (
        "copies a slice onto one that overlaps it, which the device leaves undefined",
        "copy by way of another Buffer, or element by element",
    ),
}


def stands_for_python(op: Operation) -> bool:
    return "python" in op.attributes and op.name in DIFFERENCES
