"""Reading users' files however they were saved, and writing ours whole or not at all."""

from __future__ import annotations

import os
from pathlib import Path

from tilewright.diagnostics import InputError


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}") from None


def decode_text(data: bytes) -> str:
    """Source text with Unix line ends. Bytes that are not UTF-8 can only be in comments."""
    utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str]) -> str:
    return decode_text(read_bytes(path))


def write_whole(path: str | os.PathLike[str], data: bytes | str) -> None:
    """Replaces `path` in one step, so that no reader and no crash sees half a file."""
    target = Path(path)
    content = data.encode() if isinstance(data, str) else data
    staged = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        if target.exists() and not target.is_file():  # A device or pipe cannot be replaced.
            target.write_bytes(content)
            return
        try:
            staged.write_bytes(content)
            os.replace(staged, target)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write '{path}': {error.strerror}") from None
