"""The little of 32-bit ELF that control-code files need: sections, symbols and relocations."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import NamedTuple

from tilewright.formats.binary import Reader, padded, text_of

PROGBITS, SYMTAB, STRTAB, RELA, DYNAMIC, NOTE, DYNSYM, GROUP = 1, 2, 3, 4, 6, 7, 11, 17
WRITE, ALLOC, EXECUTE = 1, 2, 4

_MAGIC = b"\x7fELF"
_HEADER = struct.Struct("<4s5B7xHHIIIIIHHHHHH")
_SEGMENT = struct.Struct("<8I")
_SECTION = struct.Struct("<10I")
_SYMBOL = struct.Struct("<IIIBxH")
RELOCATION = struct.Struct("<III")
_ENTRY_SIZES = {SYMTAB: _SYMBOL.size, DYNSYM: _SYMBOL.size, RELA: 12, DYNAMIC: 8, GROUP: 4}
_LOAD, _DYNAMIC_SEGMENT, _PROGRAM_HEADERS = 1, 2, 6


@dataclass
class Section:
    name: str
    type: int
    content: bytes = b""
    flags: int = 0
    link: int = 0
    info: int = 0


class Symbol(NamedTuple):
    name: str
    size: int = 0
    info: int = 0
    section: int = 0


def is_elf(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def _string_table(names: list[str]) -> tuple[bytes, dict[str, int]]:
    table, offsets = bytearray(1), {"": 0}
    for name in names:
        if name not in offsets:
            offsets[name] = len(table)
            table += name.encode() + b"\0"
    return bytes(table), offsets


def pack_symbols(symbols: list[Symbol]) -> tuple[bytes, bytes]:
    """A symbol table and its strings. The list starts with the null symbol."""
    strings, offsets = _string_table([symbol.name for symbol in symbols])
    rows = (_SYMBOL.pack(offsets[s.name], 0, s.size, s.info, s.section) for s in symbols)
    return b"".join(rows), strings


def write_elf(sections: list[Section], os_abi: int, abi_version: int) -> bytes:
    """Lays out sections, of which the first is the null one and the second takes the names."""
    sections[1].content, names = _string_table([section.name for section in sections])
    mapped = [s for s in sections if s.type == DYNAMIC or (s.type == PROGBITS and s.flags & ALLOC)]
    table_size = _SEGMENT.size * (1 + len(mapped))
    segments = _SEGMENT.pack(_PROGRAM_HEADERS, _HEADER.size, 0, 0, table_size, table_size, 4, 0)
    body = bytearray(padded(bytes(_HEADER.size + table_size), 16))
    headers = bytes(_SECTION.size)
    for s in sections[1:]:
        at, size = len(body), len(s.content)
        body += padded(s.content, 16)
        alignment = {PROGBITS: 16, STRTAB: 1}.get(s.type, 4)
        shape = (s.link, s.info, alignment, _ENTRY_SIZES.get(s.type, 0))
        headers += _SECTION.pack(names[s.name], s.type, s.flags, 0, at, size, *shape)
        if any(s is other for other in mapped):
            kind = _DYNAMIC_SEGMENT if s.type == DYNAMIC else _LOAD
            segments += _SEGMENT.pack(kind, at, 0, 0, size, size, 5 if s.flags & EXECUTE else 6, 16)
    identity = (_MAGIC, 1, 1, 1, os_abi, abi_version, 2, 1, 1)
    tables = (_SEGMENT.size, 1 + len(mapped), _SECTION.size, len(sections), 1)
    header = _HEADER.pack(*identity, 0, _HEADER.size, len(body), 0, _HEADER.size, *tables)
    body[: _HEADER.size + table_size] = header + segments
    return bytes(body) + headers


def read_elf(reader: Reader) -> list[Section]:
    if not reader.data.startswith(_MAGIC + b"\x01\x01"):
        raise reader.error("it is not a 32-bit little-endian ELF")
    header = _HEADER.unpack(reader.slice(0, _HEADER.size, "the header"))
    table = reader.slice(header[11], header[-2] * _SECTION.size, "the table of sections")
    rows = list(_SECTION.iter_unpack(table))
    if header[-1] >= len(rows):
        raise reader.error("its sections have no names")
    at, size = rows[header[-1]][4:6]
    names = reader.slice(at, size, "the names of the sections")
    sections = []
    for name, kind, flags, _, at, size, link, info, _, _ in rows:
        content = reader.slice(at, size, "a section") if kind not in (0, 8) else b""
        sections.append(
            Section(text_of(names[name : name + 256]), kind, content, flags, link, info)
        )
    return sections


def read_symbols(reader: Reader, sections: list[Section], kind: int) -> list[Symbol]:
    table = next((section for section in sections if section.type == kind), None)
    if table is None:
        return []
    if table.link >= len(sections) or len(table.content) % _SYMBOL.size:
        raise reader.error(f"the symbol table '{table.name}' is damaged")
    strings = sections[table.link].content
    return [
        Symbol(text_of(strings[name : name + 4096]), size, info, section)
        for name, _, size, info, section in _SYMBOL.iter_unpack(table.content)
    ]
