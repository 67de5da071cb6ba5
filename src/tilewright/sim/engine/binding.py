"""The C engine as a Python object. It is compiled on first use and kept in the cache."""

from __future__ import annotations

import ctypes
import struct
import threading
import weakref
from array import array
from collections.abc import Iterator
from ctypes import c_int, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from functools import cache as remembered
from pathlib import Path
from typing import NamedTuple

from tilewright.kernels import toolchain
from tilewright.settings import Settings
from tilewright.sim.engine.protocol import (
    CIRCUIT,
    MAX_CHANNELS,
    MAX_LOCKS,
    MAX_REGIONS,
    MAX_THREADS,
    PACKET_IDS,
    RECORD_FIELDS,
    REGION_FIELDS,
    Calls,
    Counter,
    LockState,
    Notice,
    Slot,
    State,
    Status,
)
from tilewright.sim.memory import MISSING_ARGUMENTS, MISSING_STRIDE, HostRange
from tilewright.target import BufferDescriptor, Device, Direction, Tile
from tilewright.target.registers import BLOCKS, DESCRIPTOR_STRIDE
from tilewright.target.timing import timing_model

_HERE = Path(__file__).parent
_PARTS = """platform schedule crew bandwidth stream transfer compression dma meter stretch core
    registers controller api"""

# Its loops mostly run once or twice.
_FLAGS = ("-fno-strict-aliasing", "-fno-vectorize", "-fno-unroll-loops")

_SIGNATURES = {
    "create": (c_void_p, c_int, c_int, c_void_p, c_void_p, c_uint64, *[c_int] * 4),
    "staff": (None, c_void_p, c_uint32),
    "assist": (None, c_void_p, c_int),
    "leftover": (c_int, c_void_p),
    "unawaited": (c_uint32, c_void_p, c_void_p),
    "lose_memory": (None, c_void_p),
    "checksum": (c_uint64, c_void_p, c_uint64),
    "destroy": (None, c_void_p),
    "reset": (None, c_void_p),
    "configure": (None, c_void_p, c_void_p, c_uint64),
    "regions": (c_void_p, c_void_p),
    "use_regions": (None, c_void_p, c_uint32),
    "begin": (c_int64, c_void_p, c_void_p, c_uint64, c_uint32),
    "go_on": (None, c_void_p, c_void_p, c_uint64),
    "run": (c_int, c_void_p, c_int64),
    "start_core": (c_int, c_void_p, c_int, c_void_p, c_void_p, c_int),
    "spend": (None, c_void_p, c_int64),
    "record_for_counters": (None, c_void_p),
    "take_notices": (c_uint32, c_void_p, c_void_p),
    "watch_lock": (None, c_void_p, c_int, c_int),
    "watch_channel": (None, c_void_p, c_int),
    "watch_nothing": (None, c_void_p),
    "records": (c_uint64, c_void_p, c_void_p),
    "kernel_calls": (c_uint32, c_void_p, c_int, c_void_p),
    "space": (c_void_p, c_void_p, c_int),
    "is_unwritten": (c_int, c_void_p, c_int, c_uint32),
    "counter": (c_int64, c_void_p, c_int),
    "feed": (None, c_void_p, c_int, c_void_p, c_uint32, c_uint32, c_int64),
    "agents": (c_uint32, c_void_p, c_void_p),
    "describe": (None, c_void_p, c_int, c_void_p),
    "describe_lock": (None, c_void_p, c_int, c_void_p),
    "describe_route": (None, c_void_p, c_int, c_int, c_void_p),
    "differ": (c_int, c_void_p, c_void_p, c_uint64),
}


def _write_source(folder: Path) -> Path:
    from tilewright.sim.engine import facts

    (folder / "facts.h").write_text(facts.header(), "utf-8")
    names = ["engine.h", *(f"{part}.c" for part in _PARTS.split())]
    parts = (f'#line 1 "{n}"\n{(_HERE / n).read_text("utf-8")}' for n in names)
    (folder / "engine.c").write_text("".join(parts), "utf-8")
    return folder / "engine.c"


@remembered
def library() -> ctypes.CDLL:
    key, flags = toolchain.build_key("sim"), _FLAGS
    loaded = ctypes.CDLL(str(toolchain.shared_library(key, _write_source, flags, "the simulator")))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"tw_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


class Hop(NamedTuple):
    """One pass through a switch, by the numbers of its ports."""

    tile: Tile
    slave: int
    master: int


class Route(NamedTuple):
    needs_header: bool
    dead_end: bool
    sinks: tuple[int, ...]
    hops: tuple[Hop, ...]


class Engine:
    """One array. Agents and locks are known by the numbers that `protocol` describes."""

    def __init__(self, device: Device, settings: Settings) -> None:
        self.device = device
        self.controller = Slot.COUNT * device.columns * device.rows
        self._c = library()
        assert device.family, "only NPUs are simulated"
        self.timing = timing_model(device.family)
        bursts = (device.burst_lengths + device.burst_lengths[-1:])[:4]  # npu1 lacks the last code.
        traits = (c_int * 6)(
            device.family == "npu1", device.compression_block // 32, *(n // 4 for n in bursts)
        )
        self._threads = min(settings.thread_count, MAX_THREADS)
        self._handle = self._c.tw_create(
            device.columns,
            device.rows,
            traits,
            (c_int * len(self.timing.costs))(*self.timing.costs),
            settings.seed,
            settings.checks,
            settings.details,
            settings.timeline,
            self._threads,
        )
        if not self._handle:
            raise MemoryError("there is not enough memory for a simulated array")
        self.close = weakref.finalize(self, self._c.tw_destroy, self._handle)
        self.close.atexit = False
        self._assistants: list[threading.Thread] = []
        table = c_uint64 * (REGION_FIELDS * MAX_REGIONS)
        self._channel_ids = (c_int32 * (MAX_CHANNELS * device.columns))()
        self._regions = table.from_address(self._c.tw_regions(self._handle))

    # Numbering

    def tile_index(self, tile: tuple[int, int]) -> int:
        return tile[0] * self.device.rows + tile[1]

    def tile_numbered(self, index: int) -> Tile:
        return Tile(*divmod(index, self.device.rows))

    def agent(self, tile: tuple[int, int], slot: int) -> int:
        return Slot.COUNT * self.tile_index(tile) + slot

    def channel(self, tile: tuple[int, int], direction: int, number: int) -> int:
        return self.agent(tile, (Slot.MM2S if direction == Direction.MM2S else Slot.S2MM) + number)

    def place_of(self, agent: int) -> tuple[Tile, int]:
        """An agent's tile and slot. The controller's slot is `Slot.COUNT`."""
        if agent == self.controller:
            return Tile(0, 0), Slot.COUNT
        return self.tile_numbered(agent // Slot.COUNT), agent % Slot.COUNT

    def lock_place(self, lock: int) -> tuple[Tile, int]:
        return self.tile_numbered(lock // MAX_LOCKS), lock % MAX_LOCKS

    def lock_number(self, tile: tuple[int, int], lock: int) -> int:
        return MAX_LOCKS * self.tile_index(tile) + lock

    # Running

    def reset(self) -> None:
        self._c.tw_reset(self._handle)

    def lose_memory(self) -> None:
        self._c.tw_lose_memory(self._handle)

    def configure(self, ops: array[int]) -> None:
        self._c.tw_configure(self._handle, *ops.buffer_info())

    def begin(self, ops: array[int], regions: int) -> int:
        """Starts a stream, which must stay alive until the next, and returns the time."""
        return int(self._c.tw_begin(self._handle, *ops.buffer_info(), regions))

    def go_on(self, ops: array[int]) -> None:
        """Continues the run with `ops`, in place of any that have not finished."""
        self._c.tw_go_on(self._handle, *ops.buffer_info())

    def set_region(self, number: int, part: HostRange | None) -> None:
        row = [MISSING_ARGUMENTS + MISSING_STRIDE * number, 0, 0, 0, 0]
        if part:
            allocation, offset, size = part
            slack = (
                len(allocation.mapping) - allocation.size if offset + size == allocation.size else 0
            )
            row[:4] = allocation.address + offset, size, slack, allocation.pointer + offset
        self._regions[REGION_FIELDS * number : REGION_FIELDS * (number + 1)] = row  # type: ignore[assignment]

    def region_uses(self, count: int) -> list[int]:
        return self._regions[REGION_FIELDS - 1 : REGION_FIELDS * count : REGION_FIELDS]

    def use_regions(self, count: int) -> None:
        self._c.tw_use_regions(self._handle, count)

    def run(self, linger: int) -> int:
        """Other threads may stay at hand for the next call, until `dismiss`."""
        while (status := self._c.tw_run(self._handle, linger)) == Status.SHORT_HANDED:
            self._c.tw_staff(self._handle, self._threads - 1)
            for number in range(self._threads - 1):
                thread = threading.Thread(target=self._c.tw_assist, args=(self._handle, number))
                thread.start()
                self._assistants.append(thread)
        return int(status)

    def dismiss(self) -> None:
        if self._assistants:
            self._c.tw_staff(self._handle, 0)
        while self._assistants:
            self._assistants.pop().join()

    def start_core(self, tile: Tile, entry: int, context: int | None, counts_work: bool) -> None:
        index = self.tile_index(tile)
        if not self._c.tw_start_core(self._handle, index, entry, context, counts_work):
            raise MemoryError("there is not enough memory for the stack of a simulated core")

    def spend(self, cycles: int) -> None:
        """Keeps the controller busy."""
        self._c.tw_spend(self._handle, cycles)

    def record_for_counters(self) -> None:
        self._c.tw_record_for_counters(self._handle)

    def feed(self, agent: int, words: array[int], packet_words: int, time: int) -> None:
        self._c.tw_feed(self._handle, agent, *words.buffer_info(), packet_words, time)

    def take_notices(self) -> list[Notice]:
        rows, width = c_void_p(), len(Notice._fields)
        count = self._c.tw_take_notices(self._handle, ctypes.byref(rows))
        flat = (c_int64 * (count * width)).from_address(rows.value or 0)[:]
        return [Notice(*flat[at : at + width]) for at in range(0, len(flat), width)]

    # Looking inside

    def watch_lock(self, lock: int, pauses: bool) -> None:
        """Each release gives a notice. With `pauses`, a core waits until it has been taken."""
        self._c.tw_watch_lock(self._handle, lock, pauses)

    def watch_channel(self, agent: int) -> None:
        self._c.tw_watch_channel(self._handle, agent)

    def watch_nothing(self) -> None:
        self._c.tw_watch_nothing(self._handle)

    def overwrite(self, tile: tuple[int, int], offset: int, data: bytes) -> None:
        """Replaces data that the configuration has written, in no simulated time."""
        start = self._c.tw_space(self._handle, self.tile_index(tile))
        ctypes.memmove(start + offset, data, len(data))

    def counter(self, which: Counter) -> int:
        return int(self._c.tw_counter(self._handle, which))

    def read(self, tile: tuple[int, int], offset: int, size: int) -> bytes:
        """The bytes last written at a tile's addresses."""
        return ctypes.string_at(
            self._c.tw_space(self._handle, self.tile_index(tile)) + offset, size
        )

    def read_word(self, tile: tuple[int, int], offset: int) -> int:
        return int.from_bytes(self.read(tile, offset, 4), "little")

    def is_unwritten(self, tile: Tile, offset: int) -> bool:
        """Whether this is a word of data memory that nothing has written."""
        return bool(self._c.tw_is_unwritten(self._handle, self.tile_index(tile), offset))

    def descriptor(self, tile: Tile, number: int) -> BufferDescriptor:
        kind = self.device.kind(tile)
        offset = BLOCKS[kind].descriptors + DESCRIPTOR_STRIDE * number
        words = struct.unpack("<8I", self.read(tile, offset, DESCRIPTOR_STRIDE))
        return BufferDescriptor.decode(kind, words)

    def records(self, first: int = 0) -> bytes:
        """Rows of 64-bit `RECORD_FIELDS`, counted from the run's start."""
        rows, size = c_void_p(), 8 * len(RECORD_FIELDS)
        count = self._c.tw_records(self._handle, ctypes.byref(rows)) - first
        return ctypes.string_at((rows.value or 0) + size * first, size * count) if count else b""

    def kernel_calls(self, tile: Tile) -> list[Calls]:
        rows, row = c_void_p(), struct.Struct(f"{len(Calls._fields)}q")
        count = self._c.tw_kernel_calls(self._handle, self.tile_index(tile), ctypes.byref(rows))
        table = map(Calls._make, row.iter_unpack(ctypes.string_at(rows, row.size * count)))
        return [calls for calls in table if calls.ended]

    def agents(self) -> list[int]:
        """The agents that have ever run."""
        ids = (c_int32 * (self.controller + 1))()
        return sorted(ids[: self._c.tw_agents(self._handle, ids)])

    def leftover(self) -> int | None:
        """An agent with data that the last run left half-way."""
        agent: int = self._c.tw_leftover(self._handle)
        return agent if agent >= 0 else None

    def unawaited(self) -> list[int]:
        """The shims' channels that received data after the last wait for their own token."""
        return self._channel_ids[: self._c.tw_unawaited(self._handle, self._channel_ids)]

    def state(self, agent: int) -> State:
        values = (c_int64 * len(State._fields))()
        self._c.tw_describe(self._handle, agent, values)
        return State(*values)

    def lock(self, lock: int) -> LockState:
        values = (c_int64 * len(LockState._fields))()
        self._c.tw_describe_lock(self._handle, lock, values)
        return LockState(*values)

    def sources(self) -> Iterator[int]:
        """Every agent that could send on a stream."""
        for tile in self.device.tiles():
            channels = range(Slot.MM2S, Slot.MM2S + self.device.limits(tile).channels)
            yield from (
                self.agent(tile, slot) for slot in (*channels, *range(Slot.CORE, Slot.COUNT))
            )

    def routes(self, source: int) -> list[Route]:
        """A source's circuit, or else its route for each packet id that leads anywhere."""
        circuit = self.route(source)
        found = (
            (self.route(source, n) for n in range(PACKET_IDS))
            if circuit.needs_header
            else [circuit]
        )
        return [route for route in found if route.sinks]

    def route(self, source: int, packet: int = CIRCUIT) -> Route:
        values = (c_int32 * 1024)()
        self._c.tw_describe_route(self._handle, source, packet, values)
        needs_header, dead_end, sinks, hops = values[:4]
        flat = values[4 + sinks : 4 + sinks + 3 * hops]
        steps = zip(map(self.tile_numbered, flat[::3]), flat[1::3], flat[2::3], strict=True)
        ends = tuple(values[4 : 4 + sinks])
        return Route(bool(needs_header), bool(dead_end), ends, tuple(map(Hop._make, steps)))
