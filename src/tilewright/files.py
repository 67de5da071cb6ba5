"""Reading users' files however they were saved, and writing ours whole or not at all."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import BinaryIO

from tilewright import limits
from tilewright.diagnostics import InputError

_PIECE = 1 << 16
_NOT_IN_NAMES = re.compile(r"[/\\:\0-\x1f]")
_LONGEST_NAME = 200


def read_bytes(path: str | os.PathLike[str], *, is_data: bool = False) -> bytes:
    """A design or an artefact, or with `is_data` a file of any size."""
    try:
        with open(path, "rb") as file:
            return file.read() if is_data else read_stream(file, f"'{path}'")
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}") from None
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{os.fspath(path)!r} is not a file's name") from None


def read_stream(stream: BinaryIO, name: str = "the input") -> bytes:
    """All of a stream, which need not have a size or an end."""
    pieces, size = [], 0
    while piece := stream.read(_PIECE):
        pieces.append(piece)
        if (size := size + len(piece)) > limits.FILE_BYTES:
            most = limits.FILE_BYTES >> 20
            raise InputError(f"{name} is larger than {most} MiB, the most that is read")
    return b"".join(pieces)


def decode_text(data: bytes) -> str:
    """Source text with Unix line ends. Bytes that are not UTF-8 can only be in comments."""
    import webencodings

    text: str = webencodings.decode(data, "utf-8")[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str]) -> str:
    return decode_text(read_bytes(path))


def name_part(name: str, what: str) -> str:
    """A name from a design, if a file named after it stays in its folder on every system."""
    if _NOT_IN_NAMES.search(name) or name in (".", "..") or len(name) > _LONGEST_NAME:
        raise InputError(
            f"the {what}'s name {name[:_LONGEST_NAME]!r} cannot be part of a file's name",
            help="use letters, digits and underscores",
        )
    return name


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
