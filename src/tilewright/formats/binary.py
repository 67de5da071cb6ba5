"""Bounds-checked access to little-endian bytes, shared by the readers."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from tilewright.diagnostics import InputError

WORD_MASK = 0xFFFFFFFF
_READINGS = 16  # Of each byte. Parts that overlap could otherwise fill any memory.


def pack_words(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def checksum(words: Iterable[int]) -> int:
    return ~sum(words) & WORD_MASK


def padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)


def text_of(field: bytes) -> str:
    """A string that ends at the first zero byte."""
    return field.partition(b"\0")[0].decode(errors="replace")


class Reader:
    """Bytes that claim to be `what`, as in "an xclbin"."""

    def __init__(self, data: bytes, what: str) -> None:
        self.data, self.what = data, what
        self._allowance = _READINGS * len(data) + 4096

    def error(self, reason: str) -> InputError:
        return InputError(f"this cannot be read as {self.what}: {reason}")

    def slice(self, offset: int, size: int, part: str) -> bytes:
        if offset < 0 or size < 0 or offset + size > len(self.data):
            raise self.error(
                f"{part} needs bytes {offset} to {offset + size}, but there are {len(self.data)}"
            )
        self._allowance -= size + 1
        if self._allowance < 0:
            raise self.error("its tables name the same bytes over and over")
        return self.data[offset : offset + size]

    def unpack(self, layout: str, offset: int, part: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.slice(offset, struct.calcsize(f"<{layout}"), part))

    def words(self, offset: int, count: int, part: str) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self.slice(offset, 4 * count, part))
