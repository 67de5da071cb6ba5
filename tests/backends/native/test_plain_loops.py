"""Plain C loops as vector code: their numbers by NumPy, their cycles, and the modes they leave."""

import numpy as np
import pytest

from tests.support.native import Compiled

SIZE = 2048
C_TYPES = {"i1": "signed char", "u1": "unsigned char", "i2": "short", "u2": "unsigned short"}
UP = "for (int i = 0; i < n; i++) "
CLAMP = "{{ int x = {}; c[i] = x < {} ? {} : x > {} ? {} : x; }}"


def clamped(value, low, high):
    return UP + CLAMP.format(value, low, low, high, high)


def following(a, by):
    return np.roll(a, -by)


# Each has its type, its loop, NumPy's answer in 64 bits, and the most cycles for an element.
LOOPS = {
    "sum": ("i2", UP + "c[i] = a[i] + b[i];", lambda a, b, k: a + b, 0.25),
    "product": ("i2", UP + "c[i] = a[i] * b[i] + 7;", lambda a, b, k: a * b + 7, 0.25),
    "choice": (
        "i2",
        UP + "c[i] = a[i] > b[i] ? a[i] >> 2 : b[i];",
        lambda a, b, k: np.where(a > b, a >> 2, b),
        0.25,
    ),
    "fraction": ("i2", UP + "c[i] = a[i] * b[i] >> 15;", lambda a, b, k: a * b >> 15, 0.25),
    "wide factor": (
        "u2",
        UP + "c[i] = (a[i] * (unsigned)k - b[i] * 40000u + 5) >> 16;",
        lambda a, b, k: a * k - b * 40000 + 5 >> 16,
        0.4,
    ),
    "saturating sum": (
        "i2",
        clamped("a[i] + b[i]", -32768, 32767),
        lambda a, b, k: np.clip(a + b, -32768, 32767),
        0.25,
    ),
    "saturating product": (
        "i2",
        clamped("a[i] * b[i] >> 12", -32768, 32767),
        lambda a, b, k: np.clip(a * b >> 12, -32768, 32767),
        0.25,
    ),
    "saturating bytes": (
        "u1",
        clamped("3 * a[i] - 2 * b[i]", 0, 255),
        lambda a, b, k: np.clip(3 * a - 2 * b, 0, 255),
        0.25,
    ),
    "monus": (
        "u2",
        UP + "c[i] = a[i] > b[i] ? a[i] - b[i] : 0;",
        lambda a, b, k: np.maximum(a - b, 0),
        0.25,
    ),
    "quotient": (
        "i2",
        UP + "c[i] = (a[i] + b[i]) / 4;",
        lambda a, b, k: np.trunc((a + b) / 4).astype("i8"),
        0.4,
    ),
    "short quotient": ("i1", UP + "c[i] = a[i] / 8;", lambda a, b, k: np.fix(a / 8), 0.5),
    "downward": (
        "i2",
        "for (int i = n - 1; i >= 0; i--) c[i] = a[i] - i;",
        lambda a, b, k: a - np.arange(len(a)),
        0.25,
    ),
    "pointers": ("i2", "while (n--) *c++ = *a++ ^ *b++;", lambda a, b, k: a ^ b, 0.25),
    "to an end": (
        "i1",
        "for (T *end = a + n; a < end; a++) *c++ = *a * k;",
        lambda a, b, k: a * k,
        0.25,
    ),
    "neighbours": (
        "i2",
        UP + "c[i] = a[i] + 2 * a[i + 1] + a[i + 2] + b[i + 5];",
        lambda a, b, k: a + 2 * following(a, 1) + following(a, 2) + following(b, 5),
        0.4,
    ),
}


def random(dtype, seed):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, SIZE + 64, dtype)


@pytest.mark.parametrize("arch", ["aie2", "aie2p"])
@pytest.mark.parametrize("name", LOOPS)
def test_a_plain_loop_is_vectorised_whatever_the_modes(arch, name):
    dtype, loop, answer, most = LOOPS[name]
    text = f"""#include <tilewright/machine.h>
typedef {C_TYPES[dtype]} T;
int run(T *__restrict a, T *__restrict b, T *__restrict c, int n, int k) {{
  tw_set_rounding(12), tw_set_saturation(3);
  {loop}
  return tw_rounding * 4 + tw_saturation;
}}"""
    code = Compiled(text, "kernel.c", arch=arch)
    for count in (0, 5, 64, 100, SIZE):
        a, b, c = (random(dtype, seed) for seed in range(3))
        wanted = answer(a.astype("i8"), b.astype("i8"), -70001).astype("i8").astype(dtype)
        expected = np.concatenate([wanted[:count], c[count:]])
        assert code("run", a, b, c, count, -70001) == 12 * 4 + 3
        np.testing.assert_array_equal(c, expected)
    assert code.cycles <= most * SIZE
