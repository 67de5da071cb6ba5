"""The events that a trace unit can record."""

from __future__ import annotations

from enum import IntEnum
from types import SimpleNamespace
from typing import Any, ClassVar

from aie._errors import misuse
from aie.dialects._aie_enum_gen import DMAChannelDir as DMAChannelDir
from aie.dialects._aie_enum_gen import WireBundle as WireBundle
from tilewright.target import Arch, TileKind, device_named
from tilewright.target.events import events


class PacketType(IntEnum):
    """Which kind of trace unit a packet comes from."""

    CORE, MEM, SHIMTILE, MEMTILE = range(4)


NUM_TRACE_TYPES = len(PacketType)
MODULES = ("core", "memory", "shim", "memory_tile")
ENUM_NAMES = ("CoreEvent", "MemEvent", "ShimTileEvent", "MemTileEvent")


def _enumerations(arch: Arch) -> list[Any]:
    make: Any = IntEnum
    return [make(n, events(arch, module)) for n, module in zip(ENUM_NAMES, MODULES, strict=True)]


CoreEvent, MemEvent, ShimTileEvent, MemTileEvent = EVENT_ENUMS = _enumerations(Arch.AIE2)


def get_events_for_device(device: str) -> SimpleNamespace:
    is_aie2p = str(device).startswith("npu2")
    found = _enumerations(Arch.AIE2P) if is_aie2p else EVENT_ENUMS
    return SimpleNamespace(**dict(zip(ENUM_NAMES, found, strict=True)))


class GenericEvent:
    def __init__(self, code: Any) -> None:
        self.code = code


class BasePortEvent(GenericEvent):
    """An event of one stream port, out of the switch if `master`.

    The port is a bundle and a channel, or in the older form its number in the switch.
    """

    tile_kind: ClassVar[TileKind]

    def __init__(
        self,
        code: Any,
        port: Any = None,
        channel: Any = None,
        master: bool = True,
        *,
        port_number: int | None = None,
    ) -> None:
        if not code.name.startswith("PORT_"):
            raise misuse(f"{code.name} is not an event of a port, such as PORT_RUNNING_0")
        super().__init__(code)
        if not isinstance(port, WireBundle):
            master = master if channel is None else bool(channel)
            port, channel = self._numbered(port_number if port is None else port, master)
        self.slot = int(code.name.rpartition("_")[2])
        self.port, self.channel, self.master = port, channel, master
        self.direction = DMAChannelDir.S2MM if master else DMAChannelDir.MM2S

    def _numbered(self, number: Any, master: bool) -> tuple[WireBundle, int]:
        device = device_named("npu2")
        tile = next(device.tiles(self.tile_kind))
        ports = device.dest_ports(tile) if master else device.source_ports(tile)
        if number not in range(len(ports)):
            raise misuse(f"this kind of tile has ports 0 to {len(ports) - 1}, not {number}")
        return WireBundle[ports[number].bundle.value], ports[number].channel


class PortEvent(BasePortEvent):
    tile_kind = TileKind.CORE


class MemTilePortEvent(BasePortEvent):
    tile_kind = TileKind.MEMORY


class ShimTilePortEvent(BasePortEvent):
    tile_kind = TileKind.SHIM
