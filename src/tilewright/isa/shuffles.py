"""The permuter's modes. A name such as `T16_4x8` transposes matrices of 4 by 8 lanes of 16 bits."""

from __future__ import annotations

import re

_REGISTER_BYTES = 64


def with_halves(names: str) -> list[str]:
    """A name with a star fills both operands, and so has a low and a high half."""
    return [
        name.rstrip("*") + half
        for name in names.split()
        for half in (("_lo", "_hi") if name.endswith("*") else ("",))
    ]


#: By mode. A core's table of builtins says how many of them it has.
SHUFFLES = with_halves("""
    T8_64x2* T16_32x2* T32_16x2* T64_8x2* T128_4x2* T256_2x2* T128_2x4* T64_2x8* T32_2x16* T16_2x32*
    T8_2x64* T512_1x2* T16_16x4* T16_4x16* T16_8x4 T16_4x8 T32_8x4* T32_4x8* T32_4x4 T8_8x8 T8_16x4
    T8_4x16 T16_1x2_flip T16_4x4 T16_4x2 T16_2x4 T16_8x2 T16_2x8 T16_16x2 T16_2x16 T8_8x4 T8_4x8
    T32_8x2 T32_2x8 T64_4x2 T64_2x4 T16_8x8* T32_1x16_flip T8_1x4_flip""")


def shuffle_sources(name: str) -> list[int]:
    """For each byte of the result, its place among the bytes of both operands."""
    bits, rows, columns = map(int, re.findall(r"\d+", name))
    size, count = bits // 8, rows * columns
    if name.endswith("flip"):
        order = list(reversed(range(count)))
    else:
        order = [row * columns + column for column in range(columns) for row in range(rows)]
    places = [
        start + lane * size + byte
        for start in range(0, 2 * _REGISTER_BYTES, count * size)
        for lane in order
        for byte in range(size)
    ]
    return places[_REGISTER_BYTES:] if name.endswith("hi") else places[:_REGISTER_BYTES]
