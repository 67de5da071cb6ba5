"""What is known of a run once it is over, as plain values. Reports are drawn from these alone."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import field
from enum import IntEnum
from typing import Literal, NamedTuple

from tilewright.diagnostics import Diagnostic, Location
from tilewright.frozen import frozen

Place = tuple[int, int]  # column, row
AgentKind = Literal["core", "channel", "sequence"]

#: The low bits of a packed span's third word hold its activity, and the others its lock, or
#: the kernel that it is busy with.
ACTIVITY_BITS = 2
WORD_BYTES = 4


@frozen
class Buffer:
    name: str
    address: int
    size: int
    fifo: str | None


@frozen
class TileUse:
    """A tile and what the design keeps in it. Sizes are in bytes."""

    tile: Place
    kind: str
    memory: int
    worker: str | None
    stack: int
    buffers: tuple[Buffer, ...]


@frozen
class Route:
    """The wires that one source's data can take: from a place, to a place, on a channel."""

    name: str
    links: tuple[tuple[int, int, int, int, int], ...]


@frozen
class Fifo:
    """`ends` are the producer's tile, then the consumers'. A link feeds it from `sources`."""

    name: str
    depth: int
    ends: tuple[Place, ...]
    sources: tuple[str, ...]
    location: Location | None


@frozen
class Layout:
    """What a configured array looks like, whether or not it has run."""

    design: str
    device: str
    columns: int
    rows: int
    tiles: tuple[TileUse, ...]
    routes: tuple[Route, ...]
    fifos: tuple[Fifo, ...] = ()


@frozen
class Share:
    """Cycles that are put down to an agent."""

    agent: int
    cycles: int


@frozen
class Agent:
    """Something that works and waits, with the cycles that it spent on each."""

    id: int
    name: str
    kind: AgentKind
    tile: Place
    location: str | None
    fifo: str | None
    busy: int
    on_locks: int
    on_streams: int
    words: int
    on_memory: int = 0  # the part of `busy` lost to host memory, or to bank conflicts
    issues: int = 0  # the cycles in which a core's multiplier takes an instruction
    products: int = 0  # of two numbers
    stalled_by: tuple[Share, ...] = ()  # the longest first


@frozen
class Kernel:
    """The calls of one kernel that have ended, on all cores together."""

    name: str
    calls: int
    cycles: int
    cores: int
    issues: int = 0


@frozen
class Bottleneck:
    """The busiest agent, and the share of the run for which it was busy."""

    name: str
    busy: float


@frozen
class Stall:
    """How an agent stands in a deadlock. A victim is on the chain of waits, a bystander is not."""

    agent: int
    text: str
    location: Location | None
    role: Literal["cause", "victim", "bystander"]
    waits: bool  # False if it has finished, or has no transfer left.


@frozen
class Fill:
    """What a FIFO holds on a tile: two 32-bit words a step, the time and the count of `parts`."""

    tile: Place
    steps: bytes
    parts: int = 1  # to an object


class Activity(IntEnum):
    BUSY = 0
    LOCK = 1
    STREAM = 2
    CASCADE = 3


class Span(NamedTuple):
    """`start` and `end` are in the timeline's units. `awaited` says what a lock stands for."""

    start: int
    end: int
    activity: Activity
    awaited: str | None
    kernel: str | None


@frozen
class Timeline:
    """What each agent did when. There may be millions of spans, so they stay packed."""

    unit: int  # cycles
    lanes: dict[int, bytes]  # for each agent, three little-endian 32-bit words a span
    locks: dict[int, str]
    cut: bool  # The run was too long to record whole.
    fills: dict[str, Fill] = field(default_factory=dict)
    kernels: dict[int, str] = field(default_factory=dict)  # from 1

    def spans(self, agent: Agent) -> Iterator[Span]:
        activities = tuple(Activity)
        for start, end, code in struct.iter_unpack("<3I", self.lanes[agent.id]):
            lock, number = divmod(code, 1 << ACTIVITY_BITS)
            awaited = self.locks[lock] if number == Activity.LOCK else None
            kernel = self.kernels.get(lock) if number == Activity.BUSY else None
            yield Span(start, end, activities[number], awaited, kernel)


@frozen
class RunResult:
    """One run of an instruction stream. The fields with defaults are filled only on request."""

    device: str
    finished: bool
    cycles: int
    cycles_per_second: int
    inputs: dict[int, int] = field(default_factory=dict)  # checksums, by argument
    outputs: dict[int, int] = field(default_factory=dict)
    layout: Layout | None = None
    agents: tuple[Agent, ...] = ()
    timeline: Timeline | None = None
    kernels: tuple[Kernel, ...] = ()
    design: str = ""  # the same for runs of the same configuration and instructions
    launch: int = 0  # nanoseconds that a host waits besides the cycles
    host_bandwidth: int = 0  # bytes a second, in the longest bursts
    findings: tuple[Diagnostic, ...] = ()  # those that came up while it ran
    stalls: tuple[Stall, ...] = ()  # the chain of waits first, from the sequence on
    critical_path: tuple[Share, ...] = ()  # its agents, in the order in which they first come
    switch: int = 0  # nanoseconds before the run, to load its design again after another
    remarks: tuple[str, ...] = ()  # the code generator's, on inner loops

    @property
    def host_channels(self) -> list[Agent]:
        """Those that have moved anything."""
        return [a for a in self.agents if a.kind == "channel" and a.tile[1] == 0 and a.words]

    @property
    def microseconds(self) -> float:
        return self.cycles * 1e6 / self.cycles_per_second

    def share(self, cycles: int) -> float:
        """As a part of this run. Agents go on after its end, so the part is capped at the whole."""
        return min(1, cycles / max(self.cycles, 1))

    @property
    def bottleneck(self) -> Bottleneck | None:
        busiest = max(self.agents, key=lambda agent: agent.busy, default=None)
        return Bottleneck(busiest.name, self.share(busiest.busy)) if busiest else None
