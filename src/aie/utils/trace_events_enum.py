"""Where the events were in 2025."""

from aie.utils.trace.events import CoreEvent, MemEvent, MemTileEvent, ShimTileEvent

__all__ = ["CoreEvent", "MemEvent", "MemTileEvent", "ShimTileEvent"]
