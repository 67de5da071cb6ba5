"""Where the events were in 2025."""

from aie.utils.trace.events import CoreEvent, MemEvent, MemTileEvent, ShimTileEvent

PLEvent = ShimTileEvent

__all__ = ["CoreEvent", "MemEvent", "MemTileEvent", "PLEvent", "ShimTileEvent"]
