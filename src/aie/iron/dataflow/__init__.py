"""How data moves between tiles."""

from typing import TYPE_CHECKING

from aie.iron.dataflow.endpoint import ObjectFifoEndpoint
from aie.iron.dataflow.objectfifo import (
    ObjectFifo,
    ObjectFifoHandle,
    ObjectFifoLink,
    PadDims,
    StreamDims,
)
from tilewright.lazy import on_first_use

if TYPE_CHECKING:
    from aie.iron.dataflow.cascadeflow import CascadeFlow
    from aie.iron.dataflow.flow import Flow, PacketDest, PacketFlow
    from aie.iron.dataflow.objectfifopool import ObjectFifoPool, ObjectFifoPoolHandle, PoolSegment
    from aie.iron.dataflow.tile_dma import Acquire, Bd, BdIteration, DmaChannel, Release, TileDma
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            f"{__name__}.cascadeflow": "cascadeflow CascadeFlow",
            f"{__name__}.flow": "flow Flow PacketDest PacketFlow",
            f"{__name__}.objectfifopool": """objectfifopool ObjectFifoPool ObjectFifoPoolHandle
                PoolSegment""",
            f"{__name__}.tile_dma": "tile_dma Acquire Bd BdIteration DmaChannel Release TileDma",
        },
    )

__all__ = [
    "Acquire",
    "Bd",
    "BdIteration",
    "CascadeFlow",
    "DmaChannel",
    "Flow",
    "ObjectFifo",
    "ObjectFifoEndpoint",
    "ObjectFifoHandle",
    "ObjectFifoLink",
    "ObjectFifoPool",
    "ObjectFifoPoolHandle",
    "PacketDest",
    "PacketFlow",
    "PadDims",
    "PoolSegment",
    "Release",
    "StreamDims",
    "TileDma",
]
