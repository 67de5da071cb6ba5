"""Host buffers. The host and the device each have a view, and only a sync carries data across.

Beyond a budget, the two views of a large buffer whose syncs we manage ourselves are one. It cannot
give stale data, so there a missing sync, which checksums tell of, is an error.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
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


def check_flags(flags: int) -> None:
    if int(flags) >> 24 in (0, 1 << 4):  # `normal` and `device_only`
        raise DriverError("an NPU's buffer must be host_only, or cacheable for instructions")


@dataclass(eq=False, repr=False)
class Fate:
    """What became of an allocation's contents. It outlives the allocation, to be judged then."""

    watched: bool = False
    written: bool = False  # by a run
    collected: bool = False  # by a sync from the device, or by a run


@dataclass(eq=False, repr=False)
class _Views:
    host: Pages
    device: Allocation
    is_users: bool  # Until it is, our own code makes each sync, and none is looked for.
    # What runs have written since a sync, with the checksum that the host's view then had.
    unread: dict[tuple[int, int], int] = field(default_factory=dict)
    fate: Fate = field(default_factory=Fate)
    synced: dict[int, int] = field(default_factory=dict)  # for one view: each chunk's, 0 of zeros

    def checksum(self, start: int, end: int) -> int:
        size = min(end, self.device.size) - start
        return int(binding.library().tw_checksum(self.host.pointer + start, size))

    def note_unread(self, spans: Iterable[tuple[int, int]]) -> None:
        for span in spans:
            self.unread[span] = self.checksum(*span) if self.is_users else 0

    def differ(self, start: int, end: int) -> bool:
        """Whether the host has written to a stretch that no run has."""
        if self.host is not self.device:
            host, device = self.host.pointer + start, self.device.pointer + start
            return bool(binding.library().tw_differ(host, device, end - start))
        # A chunk that is shared with another part says nothing about this one.
        end -= end % _CHUNK if end < self.device.size else 0
        chunks = range(start + -start % _CHUNK, end, _CHUNK)
        return any(self.checksum(at, at + _CHUNK) != self.synced.get(at, 0) for at in chunks)


class Buffer:
    """A whole allocation, or a part that shares its views."""

    def __init__(self, views: _Views, offset: int, size: int) -> None:
        self._views, self._offset, self.size = views, offset, size
        self.host = views.host.view[offset : offset + size]
        self.device = views.device.view[offset : offset + size]
        self.range = HostRange(views.device, offset, size)

    @staticmethod
    def allocate(
        space: AddressSpace, size: int, host: Pages | None = None, is_managed: bool = False
    ) -> Buffer:
        if size <= 0:
            raise DriverError(f"a buffer cannot have {size} bytes")
        is_single = is_managed and size >= _LARGE and space.taken() + size > _DOUBLED_BYTES
        try:
            device = space.allocate(size)
            host = host or (device if is_single else Pages(size))
            return Buffer(_Views(host, device, not is_managed), 0, size)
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

    @property
    def has_one_view(self) -> bool:
        return self._views.host is self._views.device

    def sync(self, to_device: bool, size: int, offset: int) -> None:
        self.check(size, offset)
        views, start = self._views, self._offset + offset
        end = start + size
        views.fate.collected |= views.fate.written and not to_device
        is_single = self.has_one_view
        if is_single and (to_device or self._unread(start, end)):
            chunks = range(start - start % _CHUNK, end, _CHUNK)
            views.synced.update((at, views.checksum(at, at + _CHUNK)) for at in chunks)
        elif to_device:
            views.device.view[start:end] = views.host.view[start:end]
        for first, last in self._unread(start, end):
            low, high = max(first, start), min(last, end)
            if not (to_device or is_single):
                views.host.view[low:high] = views.device.view[low:high]
            del views.unread[first, last]
            views.note_unread(span for span in ((first, low), (high, last)) if span[0] < span[1])

    def _unread(self, start: int, end: int) -> list[tuple[int, int]]:
        return [span for span in self._views.unread if span[0] < end and start < span[1]]

    def mark_used(self, use: int) -> None:
        """Takes note of what a run did: `USE_READ`, `USE_WRITTEN`, or both."""
        fate = self._views.fate
        fate.collected |= fate.written and bool(use & USE_READ)
        if use & USE_WRITTEN:
            fate.written = True
            views, own = self._views, (self._offset, self._offset + self.size)
            if self.has_one_view:
                views.note_unread([own, *self._unread(*own)])
            elif own not in views.unread:
                views.note_unread([own])

    def hand_to_user(self) -> None:
        """The user's own code is about to write to this buffer, or to run a kernel on it."""
        if not (views := self._views).is_users:
            views.is_users = True
            views.note_unread([*views.unread])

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
        if not (views := self._views).is_users:
            return False
        at, start, end = self._offset, self._offset, self._offset + self.size
        for first, last in sorted(self._unread(start, end)):
            is_own = start <= first and last <= end
            if is_own and views.checksum(first, last) != views.unread[first, last]:
                return True
            if at < first and views.differ(at, first):
                return True
            at = max(at, last)
        return at < end and views.differ(at, end)
