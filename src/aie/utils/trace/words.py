"""The text file that holds a trace, a hexadecimal word a line."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tilewright import files
from tilewright.diagnostics import InputError, Location


def read_trace_words(path: str) -> NDArray[np.uint32]:
    """The words of a trace file, which has one in hexadecimal on each line."""
    words = []
    for number, line in enumerate(files.read_text(path).splitlines(), 1):
        try:
            words += [np.uint32(int(line, 16))] if line.strip() else []
        except (ValueError, OverflowError):
            raise InputError("expected a hexadecimal trace word", Location(path, number)) from None
    return np.array(words, np.uint32)
