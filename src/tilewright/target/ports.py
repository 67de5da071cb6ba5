"""Stream switches: their ports in register order, and which may be connected to which."""

from __future__ import annotations

from functools import cache

from tilewright.target.kinds import Arch, Bundle, Direction, Port, TileKind

B = Bundle
PortCounts = dict[Bundle, int]

PACKET_SLOTS = 4
PACKET_ARBITERS = 6
PACKET_MSELS = 4
MAX_PACKET_ID = 31

# A source is a "slave" port of the switch and a destination a "master". Order gives port numbers.
_CORE_SOURCES = {
    B.CORE: 1,
    B.DMA: 2,
    B.CONTROL: 1,
    B.FIFO: 1,
    B.SOUTH: 6,
    B.WEST: 4,
    B.NORTH: 4,
    B.EAST: 4,
    B.TRACE: 2,
}
_CORE_DESTS = {
    B.CORE: 1,
    B.DMA: 2,
    B.CONTROL: 1,
    B.FIFO: 1,
    B.SOUTH: 4,
    B.WEST: 4,
    B.NORTH: 6,
    B.EAST: 4,
}
_MEMORY_SOURCES = {B.DMA: 6, B.CONTROL: 1, B.SOUTH: 6, B.NORTH: 4, B.TRACE: 1}
_MEMORY_DESTS = {B.DMA: 6, B.CONTROL: 1, B.SOUTH: 4, B.NORTH: 6}
_SHIM_SOURCES = {B.CONTROL: 1, B.FIFO: 1, B.SOUTH: 8, B.WEST: 4, B.NORTH: 4, B.EAST: 4, B.TRACE: 1}
_SHIM_DESTS = {B.CONTROL: 1, B.FIFO: 1, B.SOUTH: 6, B.WEST: 4, B.NORTH: 6, B.EAST: 4}

_SWITCHES = {
    TileKind.CORE: (_CORE_SOURCES, _CORE_DESTS),
    TileKind.MEMORY: (_MEMORY_SOURCES, _MEMORY_DESTS),
    TileKind.SHIM: (_SHIM_SOURCES, _SHIM_DESTS),
    TileKind.SHIM_PL: (_SHIM_SOURCES | {B.CONTROL: 0}, _SHIM_DESTS | {B.CONTROL: 0}),
}

SHIM_MUX_SOURCES = {B.DMA: 2, B.NOC: 4, B.PLIO: 8, B.SOUTH: 6}
SHIM_MUX_DESTS = {B.DMA: 2, B.NOC: 4, B.PLIO: 6, B.SOUTH: 8}

#: The South port of a shim's switch through which each of its DMA channels is reached.
SHIM_DMA_PORTS = {Direction.MM2S: (3, 7), Direction.S2MM: (2, 3)}


def switch_ports(arch: Arch, kind: TileKind) -> tuple[PortCounts, PortCounts]:
    """How many source and destination ports of each bundle a switch has."""
    sources, dests = _SWITCHES[kind]
    if arch is Arch.AIE1:
        doubled = {bundle: 2 for bundle in (B.CORE, B.FIFO) if bundle in sources}
        return sources | doubled, dests | doubled
    return sources, dests


def numbered(counts: PortCounts) -> tuple[Port, ...]:
    """The ports in the order of their registers."""
    return tuple(Port(bundle, n) for bundle, count in counts.items() for n in range(count))


@cache
def numbered_ports(arch: Arch, kind: TileKind) -> tuple[tuple[Port, ...], ...]:
    """A switch's sources, and its destinations."""
    return tuple(map(numbered, switch_ports(arch, kind)))


@cache
def is_wired(arch: Arch, kind: TileKind, source: Port, dest: Port) -> bool:
    """Whether the crossbar has a path between two ports that exist."""
    if arch is Arch.AIE1:
        return source.bundle is not B.TRACE or dest.bundle is B.SOUTH
    if source.bundle is B.TRACE:
        return _trace_reaches(kind, dest)
    if source.bundle is B.CONTROL:
        if dest.bundle is B.DMA:
            return kind is TileKind.MEMORY and dest.channel == 5
        return dest.bundle is not B.CONTROL
    straight = source.channel == dest.channel
    if kind is TileKind.MEMORY:
        vertical = {source.bundle, dest.bundle} <= {B.NORTH, B.SOUTH}
        return straight or not (vertical or source.bundle is dest.bundle)
    if source.bundle is not dest.bundle:
        return True
    if kind is TileKind.CORE:
        return straight and source.bundle is not B.CORE
    return straight or source.bundle in (B.SOUTH, B.FIFO)


def _trace_reaches(kind: TileKind, dest: Port) -> bool:
    if dest.bundle in (B.SOUTH, B.FIFO):
        return True
    if kind is TileKind.MEMORY:
        return dest == (B.DMA, 5)
    if kind is TileKind.CORE:
        return dest == (B.DMA, 0)
    return dest in ((B.WEST, 0), (B.EAST, 0))
