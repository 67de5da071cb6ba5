"""A device's tables, under the names that MLIR-AIE's target model has."""

from __future__ import annotations

from aie.dialects._aie_enum_gen import AIEArch, AIEDevice, AIETileType, WireBundle
from tilewright.target import Arch, Bundle, TileKind, device_named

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

    def is_legal_mem_affinity(self, col: int, row: int, mem_col: int, mem_row: int) -> bool:
        return self.tables.shares_memory((col, row), (mem_col, mem_row))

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
        return self.tables.source_count((col, row), Bundle(WireBundle(bundle).name))

    def get_num_dest_switchbox_connections(self, col: int, row: int, bundle: int) -> int:
        return self.tables.dest_count((col, row), Bundle(WireBundle(bundle).name))


get_target_model = TargetModel
