"""The vocabulary of the array: architectures, tiles, ports and directions."""

from __future__ import annotations

from enum import IntEnum, StrEnum
from typing import NamedTuple


class Arch(StrEnum):
    AIE1 = "aie1"
    AIE2 = "aie2"
    AIE2P = "aie2p"
    AIE2PS = "aie2ps"
    AIE4 = "aie4"


class TileKind(StrEnum):
    """A shim tile has a DMA to host memory; a PL shim tile has only a switch."""

    CORE = "core"
    MEMORY = "memory"
    SHIM = "shim"
    SHIM_PL = "shim_pl"


class Bundle(StrEnum):
    """A group of stream ports. The values are the spellings of the IR."""

    CORE = "Core"
    DMA = "DMA"
    FIFO = "FIFO"
    SOUTH = "South"
    WEST = "West"
    NORTH = "North"
    EAST = "East"
    PLIO = "PLIO"
    NOC = "NOC"
    TRACE = "Trace"
    CONTROL = "TileControl"


class Direction(IntEnum):
    """Which way a DMA channel moves data: stream to memory, or memory to stream."""

    S2MM = 0
    MM2S = 1


class Tile(NamedTuple):
    column: int
    row: int

    def __str__(self) -> str:
        return f"({self.column}, {self.row})"


class Port(NamedTuple):
    bundle: Bundle
    channel: int

    def __str__(self) -> str:
        return f"{self.bundle}:{self.channel}"


#: For each side of a switch: the step to the neighbour, and the side on which the wire arrives.
SIDES = {
    Bundle.SOUTH: (0, -1, Bundle.NORTH),
    Bundle.WEST: (-1, 0, Bundle.EAST),
    Bundle.NORTH: (0, 1, Bundle.SOUTH),
    Bundle.EAST: (1, 0, Bundle.WEST),
}


class FieldRangeError(ValueError):
    """A value that does not fit the hardware field meant for it."""

    def __init__(self, field: str, value: int, lowest: int, highest: int) -> None:
        super().__init__(f"{field} is {value}, outside the hardware's range {lowest} to {highest}")
        self.field, self.value, self.lowest, self.highest = field, value, lowest, highest
