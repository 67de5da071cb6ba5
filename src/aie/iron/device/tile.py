"""A place in the array, as exact or as open as the design likes."""

from __future__ import annotations

from typing import Any

from aie._errors import misuse
from aie.dialects._aie_enum_gen import AIETileType
from aie.dialects._array import logical_tile
from aie.dialects._target_model import TargetModel
from aie.ir._declared import Declared
from aie.ir._graph import Record


class Tile(Declared):
    """What is left out of column, row and type is the compiler's to choose."""

    def __init__(
        self,
        col: int | None = None,
        row: int | None = None,
        allocation_scheme: str | None = None,
        *,
        tile_type: AIETileType | None = None,
    ) -> None:
        super().__init__()
        self.col, self.row = col, row
        self.tile_type, self.allocation_scheme = tile_type, allocation_scheme

    def copy(self) -> Tile:
        return Tile(self.col, self.row, self.allocation_scheme, tile_type=self.tile_type)

    def with_type(
        self,
        tile_type: AIETileType,
        *,
        allocation_scheme: str | None = None,
        mismatch_msg: str | None = None,
    ) -> Tile:
        if self.tile_type not in (None, tile_type):
            raise misuse(mismatch_msg or f"this needs a {tile_type}, but got {self}")
        scheme = allocation_scheme or self.allocation_scheme
        return Tile(self.col, self.row, scheme, tile_type=tile_type)

    def _declare(self, scope: Record) -> Any:
        kind = self.tile_type
        if self.col is not None and self.row is not None:
            model = TargetModel(scope.device)
            if not model.tables.contains((self.col, self.row)):
                size = f"{model.columns()} columns and {model.rows()} rows"
                message = f"{self} is out of range: {scope.device} has {size}"
                raise misuse(message, at=self.location)
            kind = model.get_tile_type(self.col, self.row) if kind is None else kind
        if kind is None:
            message = f"{self} needs both a column and a row, or else a tile_type"
            raise misuse(message, at=self.location)
        return logical_tile(kind, self.col, self.row, self.allocation_scheme)

    def _identity(self) -> tuple[object, ...]:
        return self.col, self.row, self.tile_type, self.allocation_scheme

    def __repr__(self) -> str:
        kind = "" if self.tile_type is None else f"<{self.tile_type}>"
        return f"Tile{kind}({self.col}, {self.row})".replace("None", "?")


AnyShimTile = Tile(tile_type=AIETileType.ShimNOCTile)
AnyMemTile = Tile(tile_type=AIETileType.MemTile)
AnyComputeTile = Tile(tile_type=AIETileType.CoreTile)
PlacementTile = Tile
