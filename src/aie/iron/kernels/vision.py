"""Kernels that work on one line of an image. A pixel is one grey element, or four RGBA bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, bit_width


def _conversion(name: str, source_bytes: int, result_bytes: int) -> ExternalFunction:
    types = [array(source_bytes, np.uint8), array(result_bytes, np.uint8), np.int32]
    return bind(f"{name}Line", f"{name}.cc", types)


def rgba2hue(line_width: int = 1920, use_chess: bool = False) -> ExternalFunction:
    """`(rgba, hue, width)`, where 256 is the whole colour circle."""
    return _conversion("rgba2hue", 4 * line_width, line_width)


def rgba2gray(line_width: int = 1920, use_chess: bool = False) -> ExternalFunction:
    """`(rgba, grey, width)` weighs the colours by 0.299, 0.587 and 0.114."""
    return _conversion("rgba2gray", 4 * line_width, line_width)


def gray2rgba(line_width: int = 1920, use_chess: bool = False) -> ExternalFunction:
    """`(grey, rgba, width)` makes opaque grey pixels."""
    return _conversion("gray2rgba", line_width, 4 * line_width)


def _on_lines(
    name: str, lines: int, width: int, dtype: type, bits: int, *scalars: Any
) -> ExternalFunction:
    types = [*[array(width, dtype)] * lines, np.int32, *scalars]
    return bind(f"{name}Line", f"{name}.cc", types, f"-DBIT_WIDTH={bits}")


def threshold(
    line_width: int = 1920, dtype: type = np.uint8, use_chess: bool = False
) -> ExternalFunction:
    """`(source, destination, width, threshold, maximum, kind)`, with OpenCV's five kinds."""
    bits = bit_width("threshold", dtype)
    level = np.int32 if bits == 32 else np.int16
    return _on_lines("threshold", 2, line_width, dtype, bits, level, level, np.int8)


def bitwise_or(
    line_width: int = 1920, dtype: type = np.uint8, use_chess: bool = False
) -> ExternalFunction:
    """`(a, b, result, width)`."""
    return _on_lines("bitwiseOR", 3, line_width, dtype, bit_width("bitwise_or", dtype))


def bitwise_and(
    line_width: int = 1920, dtype: type = np.uint8, use_chess: bool = False
) -> ExternalFunction:
    """`(a, b, result, width)`."""
    return _on_lines("bitwiseAND", 3, line_width, dtype, bit_width("bitwise_and", dtype))


def add_weighted(
    line_width: int = 1920, dtype: type = np.uint8, use_chess: bool = False
) -> ExternalFunction:
    """`(a, b, result, width, alpha, beta, gamma)`. The weights have 14 fractional bits."""
    bits = bit_width("add_weighted", dtype)
    gamma = np.dtype(f"int{bits}").type
    return _on_lines("addWeighted", 3, line_width, dtype, bits, np.int16, np.int16, gamma)


def filter2d(line_width: int = 1920, use_chess: bool = False) -> ExternalFunction:
    """`(above, line, below, result, width, taps)`. The 3 by 3 taps have 12 fractional bits."""
    taps = array((3, 3), np.int16)
    return bind("filter2dLine", "filter2d.cc", [*[array(line_width, np.uint8)] * 4, np.int32, taps])
