"""The meanings that only AIE2 has: conversions that name their widths, and decompression."""

from __future__ import annotations

from collections.abc import Mapping

from tilewright.isa.meanings import SHARED, vector
from tilewright.isa.steps import Meaning, Steps

_LINE_BYTES = 32


def _widen(i: Steps, sign: str, narrow: str, wide: str) -> None:
    vector.widen(i, int(narrow), int(wide), vector.sign_of(i, sign))


def _narrow(i: Steps, sign: str, narrow: str, wide: str) -> None:
    vector.narrow(i, int(narrow), int(wide), vector.sign_of(i, sign))


def _decompress(i: Steps, action: str, bits: str = "0") -> None:
    """`runtime/decompress.c` explains it. Lanes of 4 bits are sparse in pairs."""
    start = i.latched(i.read("p"))
    fetched = i.run("sum", [4], start, _LINE_BYTES)[0]
    i.write("p", fetched, stepped=True)
    if action == "reset":
        i.write("dp", start)
    if i.has("d"):
        sizes, lane = [i.size("d"), 4], -(-int(bits) // 8)
        element, position = i.run("decompress", sizes, i.read("dp"), fetched, detail=lane)
        i.write("d", element)
        if action == "pop":
            i.write("dp", position)


MEANINGS: Mapping[str, Meaning] = {
    **SHARED,
    "widen": _widen,
    "narrow": _narrow,
    "decompress": _decompress,
}
