"""Host buffers. The host and the device each have a view, and only a sync carries data across.

Beyond a budget, the two views of a large buffer are one, and checksums tell of a missing sync.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from tilewright.formats.transaction import HOST_WINDOW
from tilewright.sim.engine import binding
from tilewright.sim.engine.protocol import USE_READ, USE_WRITTEN
from tilewright.sim.memory import AddressSpace, Allocation, HostRange, Pages

_DOUBLED_BYTES = 160 << 20
_LARGE = 4 << 20
_CHUNK = 1 << 20


class DriverError(RuntimeError):
    """A call that the real driver would refuse too."""


@dataclass
class Fate:
    """What became of an allocation's contents. It outlives the allocation, to be judged then."""

    watched: bool = False
    written: bool = False  # by a run
    collected: bool = False  # by a sync from the device, or by a run


@dataclass(eq=False)
class _Views:
    host: Pages
    device: Allocation
    unread: set[tuple[int, int]] = field(default_factory=set)  # written by runs since a sync
    fate: Fate = field(default_factory=Fate)
    synced: dict[int, int] = field(default_factory=dict)  # for one view: each chunk's checksum

    def checksum(self, start: int) -> int:
        return zlib.crc32(self.host.view[start : start + _CHUNK])

    def has_changed(self, start: int) -> bool:
        if start not in self.synced:
            self.synced[start] = zlib.crc32(bytes(min(_CHUNK, self.device.size - start)))
        return self.checksum(start) != self.synced[start]


class Buffer:
    """A whole allocation, or a part that shares its views."""

    def __init__(self, views: _Views, offset: int, size: int) -> None:
        self._views, self._offset, self.size = views, offset, size
        self.host = views.host.view[offset : offset + size]
        self.device = views.device.view[offset : offset + size]
        self.range = HostRange(views.device, offset, size)

    @staticmethod
    def allocate(space: AddressSpace, size: int, host: Pages | None = None) -> Buffer:
        if size <= 0:
            raise DriverError(f"a buffer cannot have {size} bytes")
        is_single = size >= _LARGE and space.taken() + size > _DOUBLED_BYTES
        try:
            device = space.allocate(size)
            return Buffer(_Views(host or (device if is_single else Pages(size)), device), 0, size)
        except (OSError, OverflowError):
            raise DriverError(f"there is not enough memory for a buffer of {size} bytes") from None

    def part(self, size: int, offset: int) -> Buffer:
        self.check(size, offset)
        return Buffer(self._views, self._offset + offset, size)

    def check(self, size: int, offset: int) -> None:
        if size < 0 or offset < 0 or offset + size > self.size:
            raise DriverError(
                f"{size} bytes at offset {offset} do not fit in a buffer of {self.size}"
            )

    @property
    def address(self) -> int:
        return self._views.device.address + self._offset - HOST_WINDOW

    def sync(self, to_device: bool, size: int, offset: int) -> None:
        self.check(size, offset)
        views, start = self._views, self._offset + offset
        end = start + size
        views.fate.collected |= views.fate.written and not to_device
        is_single = views.host is views.device
        if is_single and (to_device or self._unread(start, end)):
            chunks = range(start - start % _CHUNK, end, _CHUNK)
            views.synced.update((chunk, views.checksum(chunk)) for chunk in chunks)
        elif to_device:
            views.device.view[start:end] = views.host.view[start:end]
        for first, last in self._unread(start, end):
            low, high = max(first, start), min(last, end)
            if not (to_device or is_single):
                views.host.view[low:high] = views.device.view[low:high]
            views.unread.remove((first, last))
            views.unread.update(s for s in ((first, low), (high, last)) if s[0] < s[1])

    def _unread(self, start: int, end: int) -> list[tuple[int, int]]:
        return [span for span in self._views.unread if span[0] < end and start < span[1]]

    def mark_used(self, use: int) -> None:
        """Takes note of what a run did: `USE_READ`, `USE_WRITTEN`, or both."""
        fate = self._views.fate
        fate.collected |= fate.written and bool(use & USE_READ)
        if use & USE_WRITTEN:
            fate.written = True
            self._views.unread.add((self._offset, self._offset + self.size))

    def when_freed(self, judge: Callable[[Fate], None]) -> None:
        """Calls the first such `judge` when the whole allocation goes, or the process ends."""
        if not (fate := self._views.fate).watched:
            fate.watched = True
            weakref.finalize(self._views, judge, fate)

    def has_unread(self, size: int, offset: int) -> bool:
        """Whether a run has written here since the last sync."""
        return bool(self._unread(self._offset + offset, self._offset + offset + size))

    def has_unsent(self) -> bool:
        """Whether the host has written here since the last sync."""
        if self.has_unread(self.size, 0):
            return False
        if self._views.host is self._views.device:
            # A chunk that is shared with another part says nothing about this one.
            start, end = self._offset + -self._offset % _CHUNK, self._offset + self.size
            end -= end % _CHUNK if end < self._views.device.size else 0
            return any(map(self._views.has_changed, range(start, end, _CHUNK)))
        host, device = self._views.host.pointer, self._views.device.pointer
        return bool(
            binding.library().tw_differ(host + self._offset, device + self._offset, self.size)
        )
