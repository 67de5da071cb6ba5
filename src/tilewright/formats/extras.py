"""Tilewright's own sections in xclbins and ELFs: the debug map, and core code by content hash."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tilewright import limits
from tilewright.diagnostics import InputError
from tilewright.formats.binary import Reader
from tilewright.frozen import frozen

if TYPE_CHECKING:
    from tilewright.formats.debug_map import DebugMap

_MARK = b"TILEWRGT"
_VERSION = 1


@frozen
class Extras:
    """The two sections as stored. They are unpacked only when something needs them."""

    debug_section: bytes = b""
    code_section: bytes = b""

    @staticmethod
    def of(debug_map: DebugMap | None = None, blobs: Mapping[str, bytes] | None = None) -> Extras:
        code = b"".join(
            struct.pack("<II", len(name.encode()), len(blob)) + name.encode() + blob
            for name, blob in sorted((blobs or {}).items())
        )
        return Extras(_wrap(debug_map.to_bytes()) if debug_map else b"", _wrap(code))

    def __add__(self, other: Extras) -> Extras:
        return Extras.of(self.debug_map + other.debug_map, {**self.blobs, **other.blobs})

    @cached_property
    def debug_map(self) -> DebugMap:
        from tilewright.formats.debug_map import DebugMap

        content = _unwrap(self.debug_section, "a debug map")
        return DebugMap.from_bytes(content) if content else DebugMap()

    @cached_property
    def blobs(self) -> dict[str, bytes]:
        reader = Reader(_unwrap(self.code_section, "core code"), "core code")
        blobs, at = {}, 0
        while at < len(reader.data):
            name_size, size = reader.unpack("II", at, "an entry")
            name = reader.slice(at + 8, name_size, "a name").decode(errors="replace")
            blobs[name] = reader.slice(at + 8 + name_size, size, "an entry's code")
            at += 8 + name_size + size
        return blobs


def _wrap(content: bytes) -> bytes:
    return _MARK + struct.pack("<I", _VERSION) + zlib.compress(content, 3) if content else b""


def _unwrap(section: bytes, what: str) -> bytes:
    if not section:
        return b""
    reader = Reader(section, what)
    mark, version = reader.unpack("8sI", 0, "the header")
    if mark != _MARK:
        raise reader.error("it lacks Tilewright's mark")
    if version > _VERSION:
        raise InputError(
            f"this file holds {what} of version {version}, and this release reads up to {_VERSION}",
            help="upgrade Tilewright, or compile the design again",
        )
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(section[12:], limits.FILE_BYTES)
    except zlib.error as error:
        raise reader.error(str(error)) from None
    if not inflater.eof:
        raise reader.error(f"it is cut short, or larger than {limits.FILE_BYTES >> 20} MiB")
    return content
