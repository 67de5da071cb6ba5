"""Devices, and places on them."""

from typing import TYPE_CHECKING

from aie._absent import refusing
from aie.iron.device.device import (
    NPU1,
    NPU2,
    XCVC1902,
    XCVE2302,
    XCVE2802,
    Device,
    NPU1Col1,
    NPU1Col2,
    NPU1Col3,
    NPU1Col4,
    NPU2Col1,
    NPU2Col2,
    NPU2Col3,
    NPU2Col4,
    NPU2Col5,
    NPU2Col6,
    NPU2Col7,
    from_name,
)
from aie.iron.device.tile import AnyComputeTile, AnyMemTile, AnyShimTile, PlacementTile, Tile

__all__ = [
    "NPU1",
    "NPU2",
    "XCVC1902",
    "XCVE2302",
    "XCVE2802",
    "AnyComputeTile",
    "AnyMemTile",
    "AnyShimTile",
    "Device",
    "NPU1Col1",
    "NPU1Col2",
    "NPU1Col3",
    "NPU1Col4",
    "NPU2Col1",
    "NPU2Col2",
    "NPU2Col3",
    "NPU2Col4",
    "NPU2Col5",
    "NPU2Col6",
    "NPU2Col7",
    "PlacementTile",
    "Tile",
    "from_name",
]

if not TYPE_CHECKING:
    __getattr__ = refusing(__name__)
