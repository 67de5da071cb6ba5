"""Copies each FIFO's objects out of a running array, whenever a lock says that one is complete."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.diagnostics import InputError, Location
from tilewright.formats.debug_map import BufferInfo, DesignMap, FifoInfo, PartInfo, TapInfo
from tilewright.sim.engine.protocol import MAX_CHANNELS, Notice, NoticeKind
from tilewright.sim.findings.names import Names
from tilewright.sim.observation import Observer
from tilewright.sim.state import is_in_memory
from tilewright.target import Direction


@dataclass
class Recording:
    """One FIFO of one design. `parts` has the bytes of each part of its tap, object by object."""

    fifo: FifoInfo
    design: DesignMap
    parts: list[bytearray]
    is_cut: bool = False
    # For a FIFO that the host fills: the byte at which each transfer starts, and its line.
    fills: list[tuple[int, Location | None]] = field(default_factory=list)
    run_start: int = 0

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))


class _Watch(NamedTuple):
    recording: Recording
    buffers: list[BufferInfo]
    part: PartInfo
    data: bytearray


def _is_sound(names: Names, fifo: FifoInfo, tap: TapInfo, ring: list[BufferInfo]) -> bool:
    """The map comes from a file, and the engine takes its numbers on trust."""
    if not (ring and fifo.ends and tap.parts and tap.units > 0 and names.device.contains(tap.tile)):
        return False
    locks, room = names.device.limits(tap.tile).locks, min(buffer.size for buffer in ring)
    return len(ring) == len(tap.buffers) and all(
        0 <= part.lock < locks and 0 <= part.offset < part.offset + part.size <= room
        for part in tap.parts
    )


class Recorder(Observer):
    """Keeps at most `limit` bytes, and then tells `on_full`."""

    def __init__(
        self, wanted: Collection[str] | None, limit: int, on_full: Callable[[], None]
    ) -> None:
        self.recordings: list[Recording] = []
        self.run_cycles: list[int] = []
        self._wanted, self._room, self._on_full = wanted, limit, on_full
        self._by_design: dict[tuple[str, str], Recording] = {}
        self._locks: dict[int, list[_Watch]] = {}
        self._channels: dict[int, Recording] = {}
        self._names: Names | None = None

    def configured(self, names: Names) -> None:
        self._names, self._locks, self._channels = names, {}, {}
        if self._wanted is not None and not self._wanted:
            return
        design = names.design
        buffers = {each.name: each for each in design.buffers if is_in_memory(names, each)}
        for fifo in design.fifos:
            if self._wanted is not None and fifo.name not in self._wanted:
                continue
            if (design.pdi, fifo.name) not in self._by_design:
                parts = [bytearray() for _ in (fifo.tap.parts if fifo.tap else ())]
                self.recordings.append(Recording(fifo, design, parts))
                self._by_design[design.pdi, fifo.name] = self.recordings[-1]
            self._watch(names, self._by_design[design.pdi, fifo.name], buffers)

    def _watch(self, names: Names, recording: Recording, buffers: dict[str, BufferInfo]) -> None:
        engine, fifo, tap = names.engine, recording.fifo, recording.fifo.tap
        if tap is None:
            return
        ring = [buffers[name] for name in tap.buffers if name in buffers]
        if not _is_sound(names, fifo, tap, ring):
            raise InputError(f"the debug map is damaged: it misplaces the FIFO '{fifo.name}'")
        for part, data in zip(tap.parts, recording.parts, strict=True):
            lock = engine.lock_number(tap.tile, part.lock)
            engine.watch_lock(lock, pauses=fifo.ends[0] in fifo.ends[1:])
            self._locks.setdefault(lock, []).append(_Watch(recording, ring, part, data))
        for end in recording.design.channels:
            if (end.name, end.tile[1], end.direction) == (fifo.name, 0, Direction.MM2S):
                if not (names.device.contains(end.tile) and 0 <= end.channel < MAX_CHANNELS):
                    continue
                channel = engine.channel(end.tile, end.direction, end.channel)
                engine.watch_channel(channel)
                self._channels[channel] = recording

    def began(self, names: Names) -> None:
        for recording in self._channels.values():
            recording.run_start = recording.size

    def noticed(self, notice: Notice) -> None:
        assert self._names is not None
        if notice.kind == NoticeKind.RELEASED:
            for watch in self._locks.get(notice.first, ()):
                self._copy(self._names, watch, notice.second, notice.third)
        elif (recording := self._channels.get(notice.agent)) and not recording.is_cut:
            line = self._names.op_location(notice.first)
            if not recording.fills or recording.fills[-1][1] != line:
                recording.fills.append((recording.run_start + 4 * notice.second, line))

    def _copy(self, names: Names, watch: _Watch, given_before: int, given: int) -> None:
        recording, buffers, part, data = watch
        tap = recording.fifo.tap
        assert tap is not None
        for number in range(given_before // tap.units, given // tap.units):
            if part.size > self._room:
                if self._room >= 0:
                    self._on_full()
                self._room, recording.is_cut = -1, True
                return
            buffer = buffers[(tap.first + number) % len(buffers)]
            data += names.engine.read(buffer.tile, buffer.address + part.offset, part.size)
            self._room -= part.size

    def ended(self, names: Names, cycles: int) -> None:
        self.run_cycles.append(cycles)
