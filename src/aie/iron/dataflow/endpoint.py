"""What an end of an ObjectFifo is attached to: a worker, a link or the runtime sequence."""

from __future__ import annotations

from aie._errors import misuse
from aie.dialects._aie_enum_gen import AIETileType
from aie.iron._naming import accepts_placement
from aie.iron.device import AnyShimTile, Tile


class ObjectFifoEndpoint:
    @accepts_placement
    def __init__(self, tile: Tile) -> None:
        self.tile = tile

    def place(self, tile: Tile) -> None:
        """For a placer: pins this end, and whatever shares its tile, to a position."""
        self.tile.col, self.tile.row = tile.col, tile.row


class RuntimeEndpoint(ObjectFifoEndpoint):
    """The end that the host fills or drains. Two of them at one position are equal."""

    @accepts_placement
    def __init__(self, tile: Tile | None = AnyShimTile) -> None:
        tile = tile or AnyShimTile
        if tile.tile_type in (AIETileType.CoreTile, AIETileType.MemTile):
            raise misuse(f"a RuntimeEndpoint requires a shim tile, and {tile} is none")
        super().__init__(tile.with_type(tile.tile_type or AIETileType.ShimNOCTile))

    def __eq__(self, other: object) -> bool:
        here = (self.tile.col, self.tile.row)
        return isinstance(other, RuntimeEndpoint) and here == (other.tile.col, other.tile.row)

    def __repr__(self) -> str:
        return f"RuntimeEndpoint({self.tile})"
