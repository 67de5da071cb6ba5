"""Random plain loops over the arrays `x`, `y` and `z` of `T`, of the kinds that get vectorised."""

from __future__ import annotations

import random

_REACH = 3  # elements past the counter
_LEAVES = (
    *("x[j]", "y[j]") * 4, "z[j]", "x[j + 1]", "x[j + 2]", "y[j + 3]", "j", "n", "(T)n",
    "n * 77777u", "K", "-40000",
)  # fmt: skip
# Each is an int, and defined for all values of the ints A and B.
_FORMS = (
    *("(int)((unsigned)A + B)", "(int)((unsigned)A - B)", "(int)((unsigned)A * B)") * 2,
    "(int)((unsigned)A << K)", "(A >> K + 8)", "(A >> (n & 15))", "(int)((unsigned)A >> 3 * K)",
    "(A ^ B)", "(A / (1 << K))", "std::max<int>(A, B)", "(x[j] > y[j] ? A : B)", "(int)(T)A",
)  # fmt: skip
_LIMITS = "std::numeric_limits<T>"
_LOOPS = (
    *("for (int j = 0; j < {count}; j++) z[j] = {value};",) * 3,
    "for (int j = ({count}) - 1; j >= 0; j--) z[j] = {value};",
    "for (unsigned j = n & 33; j < {count}; j++) z[j] = {value};",
    "{{ T *p = x, *q = z; for (int j = 0; j < {count}; j++, p++, q++) *q = {stepping}; }}",
    "{{ int j = 0; for (T *p = x, *q = z; q != z + {count}; p++, q++, j++) *q = {stepping}; }}",
    "for (int j = 0; j < ({count}) / 2; j++) z[j + (n & 96)] = {value};",
    "{{ unsigned s = n; for (int j = 0; j < {count}; j++) s += {value}; *z = s ^ s >> 16; }}",
    "{{ T s = z[1]; for (int j = 0; j < {count}; j++) s = std::max<T>(s, {value}); z[0] = s; }}",
)


def _value(rng: random.Random, depth: int) -> str:
    form = rng.choice(_FORMS) if depth else f"(int)({rng.choice(_LEAVES)})"
    fills = {
        "A": lambda: _value(rng, depth - 1),
        "B": lambda: _value(rng, rng.randrange(depth)),
        "K": lambda: str(rng.randrange(8)),
    }
    return "".join(fills[c]() if c in fills else c for c in form)


def plain_loop(rng: random.Random, length: int) -> str:
    """`length` is that of the arrays."""
    value, most = _value(rng, rng.choice((1, 2, 2, 3))), length - _REACH
    if rng.random() < 0.25:
        value = f"std::clamp<int>({value}, {_LIMITS}::min(), {_LIMITS}::max())"
    count = rng.choice((str(rng.randint(1, most)), f"n % {most}", f"(n % {most} & -32)"))
    stepping = value.replace("x[j]", "*p").replace("z[j]", "*q")
    return rng.choice(_LOOPS).format(count=count, value=value, stepping=stepping)
