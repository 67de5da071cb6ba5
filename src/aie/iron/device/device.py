"""The devices that a design can target."""

from __future__ import annotations

from collections.abc import Iterator

from aie._errors import misuse
from aie.dialects._aie_enum_gen import AIEDevice, AIETileType
from aie.dialects._target_model import TargetModel
from aie.iron.device.tile import Tile
from tilewright.target import TileKind


class Device:
    kind: AIEDevice

    def __init__(self, device: AIEDevice | None = None) -> None:
        self.kind = device or self.kind
        self._tm = TargetModel(self.kind)
        self.cols, self.rows = self._tm.columns(), self._tm.rows()
        self.arch = self._tm.get_target_arch()

    def resolve(self, loc: object = None, ip: object = None) -> AIEDevice:
        return self.kind

    def resolve_tile(self, tile: Tile, loc: object = None, ip: object = None) -> None:
        tile.resolve()

    def get_tile_type(self, col: int, row: int) -> AIETileType:
        if not self._tm.tables.contains((col, row)):
            size = f"{self.cols} columns and {self.rows} rows"
            raise misuse(f"({col}, {row}) is out of range: {self} has {size}")
        return self._tm.get_tile_type(col, row)

    def tile_iterator(self) -> Iterator[Tile]:
        return (Tile(*position) for position in self._tm.tables.tiles())

    def get_shim_tiles(self) -> list[Tile]:
        return [Tile(col, 0) for col in range(self.cols)]

    def get_mem_tiles(self) -> list[Tile]:
        return [Tile(*position) for position in self._tm.tables.tiles(TileKind.MEMORY)]

    def get_compute_tiles(self) -> list[Tile]:
        return [Tile(*position) for position in self._tm.tables.tiles(TileKind.CORE)]

    def get_num_connections(self, tile: Tile, output: bool) -> int:
        """How many DMA channels the tile has in one direction."""
        return self._tm.tables.limits((tile.col or 0, tile.row or 0)).channels

    def is_mem_accessible(self, source_tile: Tile, tiles: list[Tile]) -> bool:
        user, *owners = ((tile.col or 0, tile.row or 0) for tile in (source_tile, *tiles))
        return all(user[1] > 0 and self._tm.tables.shares_memory(user, owner) for owner in owners)

    def _identity(self) -> tuple[object, ...]:
        return (self.kind,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class NPU1(Device):
    kind = AIEDevice.npu1


class NPU1Col1(Device):
    kind = AIEDevice.npu1_1col


class NPU1Col2(Device):
    kind = AIEDevice.npu1_2col


class NPU1Col3(Device):
    kind = AIEDevice.npu1_3col


class NPU2(Device):
    kind = AIEDevice.npu2


class NPU2Col1(Device):
    kind = AIEDevice.npu2_1col


class NPU2Col2(Device):
    kind = AIEDevice.npu2_2col


class NPU2Col3(Device):
    kind = AIEDevice.npu2_3col


class NPU2Col4(Device):
    kind = AIEDevice.npu2_4col


class NPU2Col5(Device):
    kind = AIEDevice.npu2_5col


class NPU2Col6(Device):
    kind = AIEDevice.npu2_6col


class NPU2Col7(Device):
    kind = AIEDevice.npu2_7col


class XCVC1902(Device):
    kind = AIEDevice.xcvc1902


class XCVE2302(Device):
    kind = AIEDevice.xcve2302


class XCVE2802(Device):
    kind = AIEDevice.xcve2802


NPU1Col4 = NPU1
_CLASSES = {cls.kind.name: cls for cls in Device.__subclasses__()}


def from_name(name: str, *, n_cols: int | None = 1) -> Device:
    """The device for a name from a command line; an NPU with `n_cols` columns, or None for all."""
    family = "npu1" if name.lower() == "npu" else name.lower()
    if family not in _CLASSES:
        raise misuse(f"no device is called '{name}'", help="the NPUs are npu1 (or npu) and npu2")
    whole = _CLASSES[family]()
    if family not in ("npu1", "npu2") or n_cols in (None, whole.cols):
        return whole
    if f"{family}_{n_cols}col" not in _CLASSES:
        raise misuse(f"n_cols is {n_cols}, but {family} has from 1 to {whole.cols} columns")
    return _CLASSES[f"{family}_{n_cols}col"]()
