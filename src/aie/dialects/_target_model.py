"""A device's tables, under the names that MLIR-AIE's target model has."""

from __future__ import annotations

from aie.dialects._aie_enum_gen import AIEArch, AIEDevice, AIETileType, WireBundle
from tilewright.target import Arch, Bundle, TileKind, device_named
from tilewright.target.device import beside
from tilewright.target.ports import SHIM_MUX_DESTS, SHIM_MUX_SOURCES

_ARCHES = {Arch.AIE1: AIEArch.AIE1, Arch.AIE2: AIEArch.AIE2, Arch.AIE2P: AIEArch.AIE2p}
_TILE_TYPES = {TileKind(kind.spelling): kind for kind in AIETileType}


class TargetModel:
    def __init__(self, device: AIEDevice | int | str) -> None:
        self.tables = device_named(device if isinstance(device, str) else AIEDevice(device).name)

    def columns(self) -> int:
        return self.tables.columns

    def rows(self) -> int:
        return self.tables.rows

    def is_npu(self) -> bool:
        return self.tables.is_npu

    def get_target_arch(self) -> AIEArch:
        return _ARCHES[self.tables.arch]

    def get_tile_type(self, col: int, row: int) -> AIETileType:
        return _TILE_TYPES[self.tables.kind((col, row))]

    def is_core_tile(self, col: int, row: int) -> bool:
        return self.tables.kind((col, row)) is TileKind.CORE

    def is_mem_tile(self, col: int, row: int) -> bool:
        return self.tables.kind((col, row)) is TileKind.MEMORY

    def is_shim_noc_tile(self, col: int, row: int) -> bool:
        return self.tables.kind((col, row)) is TileKind.SHIM

    def is_shim_pl_tile(self, col: int, row: int) -> bool:
        return self.tables.kind((col, row)) is TileKind.SHIM_PL

    def is_shim_noc_or_pl_tile(self, col: int, row: int) -> bool:
        return row == 0

    def is_internal(self, col: int, row: int, other_col: int, other_row: int) -> bool:
        return (col, row) == (other_col, other_row)

    def is_west(self, col: int, row: int, other_col: int, other_row: int) -> bool:
        return beside((col, row), Bundle.WEST) == (other_col, other_row)

    def is_east(self, col: int, row: int, other_col: int, other_row: int) -> bool:
        return beside((col, row), Bundle.EAST) == (other_col, other_row)

    def is_north(self, col: int, row: int, other_col: int, other_row: int) -> bool:
        return beside((col, row), Bundle.NORTH) == (other_col, other_row)

    def is_south(self, col: int, row: int, other_col: int, other_row: int) -> bool:
        return beside((col, row), Bundle.SOUTH) == (other_col, other_row)

    def is_mem_west(self, col: int, row: int, mem_col: int, mem_row: int) -> bool:
        return self.tables.memory_towards((col, row), Bundle.WEST) == (mem_col, mem_row)

    def is_mem_east(self, col: int, row: int, mem_col: int, mem_row: int) -> bool:
        return self.tables.memory_towards((col, row), Bundle.EAST) == (mem_col, mem_row)

    def is_mem_north(self, col: int, row: int, mem_col: int, mem_row: int) -> bool:
        return self.tables.memory_towards((col, row), Bundle.NORTH) == (mem_col, mem_row)

    def is_mem_south(self, col: int, row: int, mem_col: int, mem_row: int) -> bool:
        return self.tables.memory_towards((col, row), Bundle.SOUTH) == (mem_col, mem_row)

    def is_legal_mem_affinity(self, col: int, row: int, mem_col: int, mem_row: int) -> bool:
        return self.tables.shares_memory((col, row), (mem_col, mem_row))

    def get_mem_west_base_address(self) -> int:
        return self.tables.window_base(Bundle.WEST)

    def get_mem_east_base_address(self) -> int:
        return self.tables.window_base(Bundle.EAST)

    def get_mem_north_base_address(self) -> int:
        return self.tables.window_base(Bundle.NORTH)

    def get_mem_south_base_address(self) -> int:
        return self.tables.window_base(Bundle.SOUTH)

    def get_num_mem_tile_rows(self) -> int:
        return self.tables.memory_rows

    def get_local_memory_size(self) -> int:
        return self.tables.limits(TileKind.CORE).memory_size

    def get_mem_tile_size(self) -> int:
        return self.tables.limits(TileKind.MEMORY).memory_size

    def get_num_locks(self, col: int, row: int) -> int:
        return self.tables.limits((col, row)).locks

    def get_num_bds(self, col: int, row: int) -> int:
        return self.tables.limits((col, row)).descriptors

    def get_num_banks(self, col: int, row: int) -> int:
        return self.tables.limits((col, row)).banks

    def get_column_shift(self) -> int:
        return self.tables.column_shift

    def get_row_shift(self) -> int:
        return self.tables.row_shift

    def get_num_source_switchbox_connections(self, col: int, row: int, bundle: int) -> int:
        return self.tables.source_count((col, row), _bundle(bundle))

    def get_num_dest_switchbox_connections(self, col: int, row: int, bundle: int) -> int:
        return self.tables.dest_count((col, row), _bundle(bundle))

    def get_num_source_shim_mux_connections(self, col: int, row: int, bundle: int) -> int:
        return SHIM_MUX_SOURCES.get(_bundle(bundle), 0) if row == 0 else 0

    def get_num_dest_shim_mux_connections(self, col: int, row: int, bundle: int) -> int:
        return SHIM_MUX_DESTS.get(_bundle(bundle), 0) if row == 0 else 0


def _bundle(number: int) -> Bundle:
    return Bundle(WireBundle(number).name)


get_target_model = TargetModel
