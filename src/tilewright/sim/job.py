"""What a run of the array is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tilewright.formats.extras import Extras
from tilewright.sim.memory import HostRange


class Job(NamedTuple):
    """One run. `pdis` are those that the stream may load, by id."""

    instructions: bytes
    arguments: Sequence[HostRange | None]
    folded: bool = True  # as in an instruction buffer, and unlike in an ELF
    pdis: Mapping[int, bytes] = {}
    scratchpad: memoryview | None = None
    extras: Extras | None = None


class Outcome(NamedTuple):
    """The estimated length of a run, and `USE_READ | USE_WRITTEN` for each argument."""

    cycles: int
    uses: list[int]
    nanoseconds: int  # as a host would time it, with the launch
