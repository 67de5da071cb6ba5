"""Speaks of agents, locks and addresses in the user's terms, or in the hardware's without a map."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tilewright.diagnostics import Location
from tilewright.formats.debug_map import (
    BufferInfo,
    ChannelInfo,
    CodeInfo,
    CoreInfo,
    DebugMap,
    DesignMap,
    FifoInfo,
    LockInfo,
    SequenceMap,
    SiteInfo,
    digest,
)
from tilewright.hostcode import Image, is_image
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.protocol import MAX_CHANNELS, SITE_IS_ADDRESS, Slot
from tilewright.target import Direction, Tile, TileKind
from tilewright.target.registers import PROGRAM_MEMORY

if TYPE_CHECKING:
    from tilewright.sim.emulator import Machine


def program_address(site: int) -> int | None:
    return site - SITE_IS_ADDRESS if site // SITE_IS_ADDRESS == 1 else None


class Names:
    """The debug map's view of what is loaded and running at one moment."""

    def __init__(
        self,
        engine: Engine,
        debug_map: DebugMap,
        pdi: bytes,
        instructions: bytes,
        machines: Mapping[Tile, Machine] | None = None,
    ) -> None:
        self.engine, self.device = engine, engine.device
        self.machines = {} if machines is None else machines
        self._map, self._pdi, self.instructions = debug_map, pdi, instructions

    @cached_property
    def design(self) -> DesignMap:
        """The design of the loaded PDI, unless register writes have since loaded another."""
        loaded = digest(self._pdi)

        def evidence(design: DesignMap) -> tuple[int, bool]:
            return sum(map(self.is_loaded, design.cores)), design.pdi == loaded

        return max(self._map.designs, key=evidence, default=DesignMap("", self.device.name))

    def is_loaded(self, core: CoreInfo) -> bool:
        if not self.device.contains(core.tile):
            return False
        program = self.engine.read(
            core.tile, PROGRAM_MEMORY, self.device.limits(core.tile).program_size
        )
        loaded = (
            Image.parse(program).to_bytes() if is_image(program) else program[: core.program_size]
        )
        return bool(loaded) and digest(loaded) == core.program

    @cached_property
    def sequence(self) -> SequenceMap:
        running = digest(self.instructions)
        return next((s for s in self._map.sequences if s.digest == running), SequenceMap("", ""))

    def op_location(self, op: int) -> Location | None:
        return self.sequence.location_of(op) if 0 <= op < 1 << 31 else None

    def argument(self, number: int) -> str:
        known = self.sequence.arguments[number : number + 1]
        name = known[0].name if known else ""
        return f"argument {number}" + (f" ('{name}')" if name else "")

    # Channels

    def channel_info(self, agent: int) -> ChannelInfo | None:
        tile, slot = self.engine.place_of(agent)
        wanted = (tile, *divmod(slot, MAX_CHANNELS))
        return next(
            (c for c in self.design.channels if (c.tile, c.direction, c.channel) == wanted), None
        )

    def hardware_channel(self, agent: int) -> str:
        tile, slot = self.engine.place_of(agent)
        direction, number = divmod(slot, MAX_CHANNELS)
        return f"{Direction(direction).name} channel {number} of tile {tile}"

    def channel(self, agent: int) -> str:
        """The name of the FIFO that a channel serves, or else the channel's place."""
        info = self.channel_info(agent)
        return f"'{info.name}'" if info else self.hardware_channel(agent)

    def transfer(self, agent: int) -> str:
        """What the user would call a task of this channel."""
        tile, slot = self.engine.place_of(agent)
        if tile.row == 0 and self.channel_info(agent):
            return f"the {'drain' if slot < Slot.MM2S else 'fill'} of {self.channel(agent)}"
        return f"the transfer on {self.channel(agent)}"

    def fifo(self, name: str | None) -> FifoInfo | None:
        return next((fifo for fifo in self.design.fifos if fifo.name == name), None)

    def fifo_location(self, name: str) -> Location | None:
        return fifo.location if (fifo := self.fifo(name)) else None

    # Cores

    def core_info(self, tile: Tile) -> CoreInfo:
        return next((core for core in self.design.cores if core.tile == tile), CoreInfo(tile))

    def core(self, tile: Tile) -> str:
        info = self.core_info(tile)
        if info.name:
            return f"the worker '{info.name}' on tile {tile}"
        return f"the {'worker' if info.program else 'core'} on tile {tile}"

    def site(self, tile: Tile, number: int) -> SiteInfo:
        """For a program address, the innermost line that is known on the way there."""
        info = self.core_info(tile)
        if (address := program_address(number)) is not None:
            way = (address, *(self.machines[tile].calls if tile in self.machines else ()))
            rows = filter(None, (self.code_at(tile, at) for at in way))
            code = next((row for row in rows if row.location or row.site >= 0), CodeInfo(0, 0))
            if code.location:
                return SiteInfo("call", code.function, code.location)
            number = code.site
        known = 0 <= number < len(info.sites)
        return info.sites[number] if known else SiteInfo("", location=info.location)

    def kernel(self, tile: Tile, site: int) -> str:
        """The one that the core's body calls there."""
        return self.site(tile, site).name or f"a kernel on tile {tile}"

    def code_at(self, tile: Tile, address: int) -> CodeInfo | None:
        rows = reversed(self.core_info(tile).code)
        return next((row for row in rows if row.start <= address < row.end), None)

    def agent(self, agent: int) -> str:
        tile, slot = self.engine.place_of(agent)
        if slot < Slot.CORE:
            place = self.hardware_channel(agent)
            return f"{self.channel(agent)} ({place})" if self.channel_info(agent) else place
        if slot == Slot.CORE:
            return self.core(tile)
        if slot == Slot.COUNT:
            return "the runtime sequence"
        return f"the {'control port' if slot == Slot.CONTROL else 'trace unit'} of tile {tile}"

    def agent_location(self, agent: int) -> Location | None:
        """Where a core waits, or else where a channel's FIFO or chain is written."""
        tile, slot = self.engine.place_of(agent)
        if slot == Slot.CORE:
            return self.site(tile, self.engine.state(agent).site).location
        wanted = (tile, *divmod(slot, MAX_CHANNELS))
        known = (*self.design.channels, *self.design.chains)
        return next((c.location for c in known if (c.tile, c.direction, c.channel) == wanted), None)

    # Locks and memory

    def lock_info(self, lock: int) -> LockInfo | None:
        place = self.engine.lock_place(lock)
        return next((info for info in self.design.locks if (info.tile, info.id) == place), None)

    def lock(self, lock: int) -> str:
        tile, number = self.engine.lock_place(lock)
        info = self.lock_info(lock)
        return f"the lock '{info.name}'" if info and info.name else f"lock {number} of tile {tile}"

    def buffers_in(self, tile: Tile) -> Iterable[BufferInfo]:
        return (buffer for buffer in self.design.buffers if buffer.tile == tile)

    def dma_buffer(self, tile: Tile, address: int) -> BufferInfo | None:
        """The buffer at the address in one of a tile's descriptors."""
        is_core = self.device.kind(tile) is TileKind.CORE
        return self.buffer_at(tile, address + is_core * (self.device.memory_base(tile, tile) or 0))

    def buffer_at(self, user: Tile, address: int) -> BufferInfo | None:
        """The buffer at an address as a core, or a memory tile's DMA, sees it."""
        if self.device.kind(user) is TileKind.SHIM:
            return None
        for owner in filter(None, self.device.windows(user)):
            offset = address - (self.device.memory_base(user, owner) or 0)
            for buffer in self.buffers_in(owner):
                if 0 <= offset - buffer.address < buffer.size:
                    return buffer
        return None
