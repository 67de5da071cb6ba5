"""Archives of objects, as `ar` writes them."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.diagnostics import InputError

_ARCHIVE_MAGIC = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60


def is_archive(data: bytes) -> bool:
    return data.startswith(_ARCHIVE_MAGIC)


def read_archive(data: bytes, origin: str) -> Iterator[tuple[str, bytes]]:
    """The members of a GNU or BSD archive, without its index."""
    if not data.startswith(_ARCHIVE_MAGIC):
        raise InputError(f"{origin} is not an archive")
    long_names = b""
    offset = len(_ARCHIVE_MAGIC)
    while offset < len(data):
        header = data[offset : offset + _MEMBER_HEADER_BYTES]
        name, size = header[:16].rstrip(), header[48:58].strip()
        offset += _MEMBER_HEADER_BYTES
        if header[58:] != b"`\n" or not size.isdigit() or offset + int(size) > len(data):
            raise InputError(f"the archive {origin} is damaged")
        body = data[offset : offset + int(size)]
        offset += len(body) + len(body) % 2
        if name.startswith(b"#1/") and name[3:].isdigit():
            name, body = body[: int(name[3:])].rstrip(b"\0"), body[int(name[3:]) :]
        elif name.startswith(b"/") and name[1:].isdigit():
            name = long_names[int(name[1:]) :].split(b"\n")[0]
        if name == b"//":
            long_names = body
        elif name not in (b"/", b"/SYM64/") and not name.startswith(b"__.SYMDEF"):
            yield name.rstrip(b"/").decode(errors="replace"), body
