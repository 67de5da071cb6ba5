"""Host memory as the array sees it: buffers at device addresses."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import threading
import weakref
from typing import NamedTuple

_PAGE = 4096
_FIRST_ADDRESS = 0x1_0000_0000
_GAP = 1 << 20

#: Where argument n lies if the host has not passed it: nothing is there, but the address tells n.
MISSING_ARGUMENTS, MISSING_STRIDE = 1 << 47, 1 << 36


class Pages:
    """Zeroed memory that stays where it is. `mapping` may be one that another process shares."""

    def __init__(self, size: int, mapping: mmap.mmap | None = None) -> None:
        self.mapping = mapping or _private_pages(size + -size % _PAGE or _PAGE)
        self.pointer = ctypes.addressof(ctypes.c_char.from_buffer(self.mapping))
        self.view = memoryview(self.mapping)[:size]


def _private_pages(size: int) -> mmap.mmap:
    if not hasattr(mmap, "MAP_PRIVATE"):
        return mmap.mmap(-1, size)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    if size >= 4 << 20 and hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


class Allocation(Pages):
    """Memory that DMAs can reach at `address`."""

    def __init__(self, size: int, address: int) -> None:
        super().__init__(size)
        self.size, self.address = size, address


class HostRange(NamedTuple):
    """The part of an allocation that one argument of a run stands for."""

    allocation: Allocation
    offset: int
    size: int


class AddressSpace:
    """Hands out device addresses. None is used twice, so a stale one is never another's."""

    def __init__(self) -> None:
        self._next = _FIRST_ADDRESS
        self._live: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self._lock = threading.Lock()

    def allocate(self, size: int) -> Allocation:
        with self._lock:
            allocation = Allocation(size, self._next)
            self._next += size + -size % _PAGE + _GAP
            self._live.add(allocation)
        return allocation

    def taken(self) -> int:
        with self._lock:
            return sum(allocation.size for allocation in self._live)

    def find(self, address: int) -> Allocation | None:
        with self._lock:
            return next((a for a in self._live if 0 <= address - a.address < a.size), None)
