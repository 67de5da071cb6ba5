"""How data moves between tiles."""

from aie.iron.dataflow.cascadeflow import CascadeFlow
from aie.iron.dataflow.endpoint import ObjectFifoEndpoint
from aie.iron.dataflow.flow import Flow, PacketDest, PacketFlow
from aie.iron.dataflow.objectfifo import (
    ObjectFifo,
    ObjectFifoHandle,
    ObjectFifoLink,
    PadDims,
    StreamDims,
)
from aie.iron.dataflow.tile_dma import Acquire, Bd, BdIteration, DmaChannel, Release, TileDma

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
    "PacketDest",
    "PacketFlow",
    "PadDims",
    "Release",
    "StreamDims",
    "TileDma",
]
