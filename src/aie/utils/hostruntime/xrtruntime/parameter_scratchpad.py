"""Setting a design's scratchpad parameters from the host."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from aie._errors import misuse
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from tilewright import files
from tilewright.diagnostics import InputError

_CORE_SHIFT = 2  # The firmware masks a word's two low bits on its way to a core.


def _bits(value: Any) -> int:
    if isinstance(value, int):
        if not -(1 << 31) <= value < 1 << 32:
            raise misuse(f"{value} does not fit in a parameter's 32 bits")
        return value
    data = np.asarray(value, np.float32 if isinstance(value, float) else None).tobytes()
    return int.from_bytes(data[:4], "little")


class ParameterScratchpad:
    """The parameters of one `pyxrt.run`. `params_path` is the compiler's `params.txt`."""

    def __init__(self, run: Any, params_path: str | os.PathLike[str]) -> None:
        rows = [line.split() for line in files.read_text(params_path).splitlines()[1:] if line]
        if not all(len(row) == 4 and row[1].isdecimal() for row in rows):
            raise InputError(f"'{params_path}' is not a list of scratchpad parameters")
        self._slots = {name: (int(index), kind == "core") for name, index, _, kind in rows}
        self._buffer = run.get_ctrl_scratchpad_bo()
        self._words = np.frombuffer(self._buffer.map(), np.uint32)
        self._words[: len(rows)] = 0

    def _slot(self, name: str) -> tuple[int, bool]:
        if name not in self._slots:
            raise misuse(f"unknown parameter '{name}'", help=f"there are {', '.join(self._slots)}")
        return self._slots[name]

    def write(self, name: str, value: Any) -> None:
        index, for_core = self._slot(name)
        self._words[index] = (_bits(value) << _CORE_SHIFT * for_core) & 0xFFFFFFFF

    def read(self, name: str) -> int:
        """The word as it is stored, shift included."""
        return int(self._words[self._slot(name)[0]])

    def sync(self) -> None:
        self._buffer.sync(current_driver().pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
