"""What kernels print. If several cores can print, each line says whose it is."""

from __future__ import annotations

import sys

from tilewright.target import Tile


class Console:
    def __init__(self) -> None:
        self.printers: set[Tile] = set()
        self._open: dict[Tile, str] = {}

    def write(self, tile: Tile, text: str) -> None:
        """A core's line is held back until it ends, so that another's cannot cut into it."""
        if len(self.printers) < 2:
            sys.stdout.write(text)
            return
        *lines, self._open[tile] = (self._open.get(tile, "") + text).split("\n")
        sys.stdout.writelines(f"{tile} {line}\n" for line in lines)

    def flush(self) -> None:
        if self._open:
            sys.stdout.writelines(f"{tile} {text}\n" for tile, text in self._open.items() if text)
            self._open.clear()
