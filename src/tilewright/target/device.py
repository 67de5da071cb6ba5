"""Devices: the shape of each array, and the limits of each kind of tile."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tilewright.frozen import frozen
from tilewright.target import ports
from tilewright.target.kinds import SIDES, Arch, Bundle, Direction, Port, Tile, TileKind

AnyTile = tuple[int, int]


class TileLimits(NamedTuple):
    """What one kind of tile has. Lengths, steps and wraps count 32-bit words."""

    memory_size: int
    banks: int
    locks: int
    descriptors: int
    channels: int  # in each direction
    dimensions: int
    length_bits: int
    step_bits: int
    wrap_bits: int
    padding_bits: tuple[int, ...] = ()  # innermost dimension first
    program_size: int = 0
    max_lock_value: int = 63
    max_iterations: int = 64
    max_repeat_count: int = 255
    queue_depth: int = 4

    @property
    def max_length(self) -> int:
        return (1 << self.length_bits) - 1

    @property
    def max_step(self) -> int:
        """Steps are stored minus one."""
        return 1 << self.step_bits

    @property
    def max_wrap(self) -> int:
        return (1 << self.wrap_bits) - 1


_CORE = TileLimits(0x10000, 4, 16, 16, 2, 3, 14, 13, 8, program_size=0x4000)
_MEMORY = TileLimits(0x80000, 8, 64, 48, 6, 4, 17, 17, 10, padding_bits=(6, 5, 4))
_SHIM = TileLimits(0, 0, 16, 16, 2, 3, 32, 20, 10)
_AIE2_LIMITS = {
    TileKind.CORE: _CORE,
    TileKind.MEMORY: _MEMORY,
    TileKind.SHIM: _SHIM,
    TileKind.SHIM_PL: _SHIM._replace(channels=0),
}
_AIE1_LIMITS = {
    kind: limits._replace(max_lock_value=1) for kind, limits in _AIE2_LIMITS.items()
} | {TileKind.CORE: _CORE._replace(memory_size=0x8000, length_bits=13, max_lock_value=1)}

# An AIE4 memory tile takes five rows of addresses: registers, three of data, and a gap.
_AIE4_EXTRA_ROWS, _AIE4_MEMORY_DATA = 4, range(0x100000, 0x400000)

# Packet ids that the masks of packet rules can tell apart; a shim's has four bits.
_CONTROLLER_IDS = (
    (15, 26, 27, 29, 30, 31),
    (14, 21, 22, 23, 24, 25),
    (13, 11, 17, 18, 19, 20),
    (12, 28, 7, 8, 9, 10),
)

#: Of a memory tile's channels, only so many reach the memory and locks of its neighbours.
NEIGHBOUR_CHANNELS = 4

# A core's addresses are cut into windows of one tile's memory. These four hold data.
_FIRST_WINDOW, _WINDOW_SIDES = 4, (Bundle.SOUTH, Bundle.WEST, Bundle.NORTH, Bundle.EAST)


def beside(tile: AnyTile, side: Bundle) -> Tile:
    """The next position on one side, which may lie outside the array."""
    across, up, _ = SIDES[side]
    return Tile(tile[0] + across, tile[1] + up)


@frozen
class Device:
    """An array: a shim row, then rows of memory tiles, then rows of core tiles."""

    name: str
    arch: Arch
    columns: int
    rows: int
    memory_rows: int
    family: str | None = None  # "npu1" or "npu2"; None for those that are not simulated
    dma_columns: frozenset[int] | None = None  # None: every shim has a DMA

    @property
    def is_npu(self) -> bool:
        return self.family is not None

    @property
    def first_column(self) -> int:
        """Where column 0 lies on an idle chip. Phoenix's own first column has no shim DMA."""
        return 1 if self.family == "npu1" else 0

    @property
    def generation(self) -> int:
        """The number by which a transaction stream names the architecture."""
        return {Arch.AIE2P: 4, Arch.AIE4: 42}.get(self.arch, 3)

    def contains(self, tile: AnyTile) -> bool:
        return 0 <= tile[0] < self.columns and 0 <= tile[1] < self.rows

    def kind(self, tile: AnyTile) -> TileKind:
        column, row = tile
        if row == 0:
            has_dma = self.dma_columns is None or column in self.dma_columns
            return TileKind.SHIM if has_dma else TileKind.SHIM_PL
        return TileKind.MEMORY if row <= self.memory_rows else TileKind.CORE

    def tiles(self, kind: TileKind | None = None) -> Iterator[Tile]:
        """The tiles, column by column from the bottom."""
        every = (Tile(c, r) for c in range(self.columns) for r in range(self.rows))
        return (tile for tile in every if kind in (None, self.kind(tile)))

    def limits(self, where: AnyTile | TileKind) -> TileLimits:
        kind = where if isinstance(where, TileKind) else self.kind(where)
        return (_AIE1_LIMITS if self.arch is Arch.AIE1 else _AIE2_LIMITS)[kind]

    def descriptors_for(self, tile: AnyTile, channel: int) -> range:
        """The descriptors a channel can run: a memory tile gives half to its odd channels."""
        count = self.limits(tile).descriptors
        if self.kind(tile) is not TileKind.MEMORY:
            return range(count)
        return range(count // 2, count) if channel % 2 else range(count // 2)

    @property
    def burst_lengths(self) -> tuple[int, ...]:
        """The burst sizes of a shim DMA in bytes; the position is the encoding."""
        return (64, 128, 256, 512) if self.arch in (Arch.AIE2P, Arch.AIE2PS) else (64, 128, 256)

    @property
    def cascade_bits(self) -> int:
        return 384 if self.arch is Arch.AIE1 else 512

    @property
    def load_store_bits(self) -> int:
        return 128 if self.arch is Arch.AIE1 else 256

    @property
    def compression_block(self) -> int:
        """The bytes that one mask of a compressing DMA stands for."""
        return 64 if self.arch is Arch.AIE2P else 32

    @property
    def has_pad_value(self) -> bool:
        """Whether a memory tile can pad with something other than zero."""
        return self.arch is Arch.AIE2P

    def controller_id(self, tile: AnyTile, *, per_column: bool = True) -> int:
        """The packet id of a tile's control port. Ids repeat in each column if `per_column`."""
        column, row = tile
        if self.rows > len(_CONTROLLER_IDS[0]):
            return row
        if not per_column and column >= len(_CONTROLLER_IDS):
            raise ValueError(f"only {len(_CONTROLLER_IDS)} columns can have ids of their own")
        return _CONTROLLER_IDS[0 if per_column else column][row]

    # Addresses

    @property
    def column_shift(self) -> int:
        return 23 if self.arch is Arch.AIE1 else 25

    @property
    def row_shift(self) -> int:
        return 18 if self.arch is Arch.AIE1 else 20

    def address(self, tile: AnyTile, offset: int = 0) -> int:
        column, row = tile
        if self.arch is Arch.AIE4 and row > self.memory_rows:
            row += _AIE4_EXTRA_ROWS
        return column << self.column_shift | row << self.row_shift | offset

    def split_address(self, address: int) -> tuple[Tile, int]:
        column, row = address >> self.column_shift & 0x7F, address >> self.row_shift & 0x1F
        offset = address & (1 << self.row_shift) - 1
        if self.arch is Arch.AIE4 and row > self.memory_rows:
            own = max(self.memory_rows, row - _AIE4_EXTRA_ROWS)
            return Tile(column, own), offset + (row - own << self.row_shift) * (own == 1)
        return Tile(column, row), offset

    def data_memory(self, memory_tile: AnyTile) -> range:
        """The addresses of a memory tile's data."""
        size = self.limits(TileKind.MEMORY).memory_size
        data = _AIE4_MEMORY_DATA if self.arch is Arch.AIE4 else range(size)
        return range(self.address(memory_tile) + data.start, self.address(memory_tile) + data.stop)

    # Memory shared between neighbours

    def windows(self, user: AnyTile) -> tuple[Tile | None, ...]:
        """The tiles whose memory and locks `user` reaches, in address order; None for a gap.

        A core sees south, west, north and east, one of which is its own tile. The DMA of a
        memory tile sees west, itself and east.
        """
        column, row = user
        kind = self.kind(user)
        if kind is TileKind.CORE:
            seen = [self.memory_towards(user, side) for side in _WINDOW_SIDES]
        elif kind is TileKind.MEMORY:
            seen = [(column - 1, row), (column, row), (column + 1, row)]
        else:
            seen = [(column, row)]
        return tuple(Tile(*t) if self.contains(t) and self.kind(t) is kind else None for t in seen)

    def memory_towards(self, core: AnyTile, side: Bundle) -> AnyTile:
        """The position of the memory on one side of a core, whether or not a tile is there.

        A core's own memory lies to its east, but in AIE1's even rows to its west.
        """
        own = Bundle.WEST if self.arch is Arch.AIE1 and core[1] % 2 == 0 else Bundle.EAST
        return core if side is own else beside(core, side)

    def window_base(self, side: Bundle) -> int:
        """Where a core sees the first byte of the memory on one of its sides."""
        size = self.limits(TileKind.CORE).memory_size
        return (_FIRST_WINDOW + _WINDOW_SIDES.index(side)) * size

    def shares_memory(self, user: AnyTile, owner: AnyTile) -> bool:
        return owner in self.windows(user)

    def memory_base(self, user: AnyTile, owner: AnyTile) -> int | None:
        """Where a core, or a memory tile's DMA, sees the first byte of `owner`'s memory."""
        windows = self.windows(user)
        if owner not in windows:
            return None
        first = _FIRST_WINDOW if self.kind(user) is TileKind.CORE else 0
        return (first + windows.index(owner)) * self.limits(user).memory_size

    def lock_base(self, user: AnyTile, owner: AnyTile) -> int | None:
        """The number by which a core, or a memory tile's DMA, knows `owner`'s first lock."""
        windows = self.windows(user)
        return windows.index(owner) * self.limits(user).locks if owner in windows else None

    # Stream switches

    def source_count(self, tile: AnyTile, bundle: Bundle) -> int:
        """How many ports of a bundle bring data into a tile's switch."""
        return self._port_count(tile, bundle, 0)

    def dest_count(self, tile: AnyTile, bundle: Bundle) -> int:
        """How many ports of a bundle take data out of a tile's switch."""
        return self._port_count(tile, bundle, 1)

    def _port_count(self, tile: AnyTile, bundle: Bundle, side: int) -> int:
        if bundle in SIDES and bundle is not Bundle.SOUTH and not self.neighbour(tile, bundle):
            return 0
        return ports.switch_ports(self.arch, self.kind(tile))[side].get(bundle, 0)

    def neighbour(self, tile: AnyTile, side: Bundle) -> Tile | None:
        other = beside(tile, side)
        return other if self.contains(other) else None

    def can_connect(self, tile: AnyTile, source: Port, dest: Port) -> bool:
        return (
            0 <= source.channel < self.source_count(tile, source.bundle)
            and 0 <= dest.channel < self.dest_count(tile, dest.bundle)
            and ports.is_wired(self.arch, self.kind(tile), source, dest)
        )

    def source_ports(self, tile: AnyTile) -> tuple[Port, ...]:
        """Every slave port in register order, those at the array's edge included."""
        return ports.numbered_ports(self.arch, self.kind(tile))[0]

    def dest_ports(self, tile: AnyTile) -> tuple[Port, ...]:
        """Every master port in register order, those at the array's edge included."""
        return ports.numbered_ports(self.arch, self.kind(tile))[1]

    def dma_port(self, tile: AnyTile, direction: Direction, channel: int) -> Port:
        """The switch port of a DMA channel. A shim's lie behind its mux, on the south side."""
        if tile[1] == 0:
            return Port(Bundle.SOUTH, ports.SHIM_DMA_PORTS[direction][channel])
        return Port(Bundle.DMA, channel)


def _npus(family: str, arch: Arch, columns: int) -> list[Device]:
    parts = [Device(f"{family}_{n}col", arch, n, 6, 1, family) for n in range(1, columns)]
    return [Device(family, arch, columns, 6, 1, family), *parts]


def _pairs(*firsts: int) -> frozenset[int]:
    return frozenset(first + n for first in firsts for n in (0, 1))


DEVICES = {
    device.name: device
    for device in (
        Device("xcvc1902", Arch.AIE1, 50, 9, 0, None, _pairs(2, 6, 10, 18, 26, 34, 42, 46)),
        Device("xcve2302", Arch.AIE2, 17, 4, 1, None, _pairs(2, 6, 10)),
        Device("xcve2802", Arch.AIE2, 38, 11, 2, None, _pairs(2, 6, 14, 22, 30, 34)),
        *_npus("npu1", Arch.AIE2, 4),
        *_npus("npu2", Arch.AIE2P, 8),
        Device("xcve3858", Arch.AIE2PS, 36, 7, 2),
        # Only their shape and addresses are modelled, which is all that control code needs.
        *(Device(f"npu3_{n}col", Arch.AIE4, n, 6, 1) for n in (1, 2)),
        Device("npu3", Arch.AIE4, 3, 6, 1),
    )
}
_OLDER_NAMES = {"npu1_4col": "npu1", "npu2_8col": "npu2"}


def device_named(name: str) -> Device:
    try:
        return DEVICES[_OLDER_NAMES.get(name, name)]
    except KeyError:
        raise ValueError(f"there is no device '{name}'; try one of {', '.join(DEVICES)}") from None


def npu_with(family: str, columns: int) -> Device:
    """The partition of an NPU that is `columns` wide."""
    return device_named(f"{family}_{columns}col")
