"""The enumerations of the `aie` dialect. `spelling` is the compiler's value for a member."""

from __future__ import annotations

from enum import IntEnum


class _Numbered(IntEnum):
    def __str__(self) -> str:
        return self.name

    @property
    def spelling(self) -> int | str:
        return int(self)


class _Named(_Numbered):
    @property
    def spelling(self) -> str:
        return self.name


class WireBundle(_Named):
    Core, DMA, FIFO, South, West, North, East, PLIO, NOC, Trace, TileControl = range(11)
    Ctrl = TileControl


class CascadeDir(_Named):
    South, West, North, East = range(3, 7)


class LockAction(_Numbered):
    Acquire, Release, AcquireGreaterEqual = range(3)


class LockBlocking(_Numbered):
    NonBlocking, Blocking = range(2)


class AIEArch(_Numbered):
    AIE1, AIE2, AIE2p = range(1, 4)


class AIETileType(_Numbered):
    CoreTile, MemTile, ShimNOCTile, ShimPLTile = range(4)

    @property
    def spelling(self) -> str:
        return ("core", "memory", "shim", "shim_pl")[self]


class AIEDevice(_Named):
    xcvc1902, xcve2302, xcve2802, npu1, npu1_1col, npu1_2col, npu1_3col, npu2 = range(1, 9)
    npu2_1col, npu2_2col, npu2_3col, npu2_4col, npu2_5col, npu2_6col, npu2_7col = range(9, 16)
    npu1_4col = npu1


class ObjectFifoPort(_Numbered):
    Produce, Consume = range(2)


class DMAChannelDir(_Numbered):
    S2MM, MM2S = range(2)


class TraceMode(_Numbered):
    EventTime, EventPC, Execution = range(3)

    @property
    def spelling(self) -> str:
        return self.name.replace("Event", "Event-")


class TracePacketType(_Numbered):
    Core, Mem, ShimTile, MemTile = range(4)

    @property
    def spelling(self) -> str:
        return self.name.lower()


class ComboLogic(_Named):
    AND, AND_NOT, OR, OR_NOT = range(4)


class EdgeTrigger(_Named):
    RISING, FALLING, BOTH = range(1, 4)


class TraceShimRouting(_Numbered):
    Single = 0

    @property
    def spelling(self) -> str:
        return self.name.lower()
