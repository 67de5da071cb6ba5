"""Which additions a program's own code gets. `probing.py` makes them."""

from __future__ import annotations

from typing import NamedTuple


class Probes(NamedTuple):
    """With neither, code is as fast as it can be, and its cycles are estimated best."""

    debug: bool = False
    numerics: bool = False

    @property
    def flags(self) -> list[str]:
        """For every compilation of C or C++ that becomes part of the program."""
        return ["-DTW_NUMERICS"] * self.numerics


NO_PROBES = Probes()
