"""The reader and the writer of 32-bit ELF. `core_elf` and `control_elf` give it meaning."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tilewright.formats.binary import Reader, text_of

PROGBITS, SYMTAB, STRTAB, RELA, DYNAMIC, NOTE, NOBITS, REL, DYNSYM = 1, 2, 3, 4, 6, 7, 8, 9, 11
GROUP = 17
WRITE, ALLOC, EXECUTE, INFO_LINK = 1, 2, 4, 0x40
RELOCATABLE, EXECUTABLE = 1, 2
LOAD, _DYNAMIC_SEGMENT, _PROGRAM_HEADERS = 1, 2, 6

MAGIC = b"\x7fELF"
_HEADER = struct.Struct("<4s5B7xHHIIIIIHHHHHH")
_SEGMENT = struct.Struct("<8I")
_SECTION = struct.Struct("<10I")
_SYMBOL = struct.Struct("<IIIBxH")
_RELOCATION = struct.Struct("<III")
_ENTRY_SIZES = {SYMTAB: _SYMBOL.size, DYNSYM: _SYMBOL.size, RELA: 12, DYNAMIC: 8, GROUP: 4}
_LONGEST_NAME = 4096


class Header(NamedTuple):
    """What a file says of itself, apart from where its tables are."""

    type: int
    machine: int
    entry: int = 0
    flags: int = 0
    os_abi: int = 0
    abi_version: int = 0


class SectionHeader(NamedTuple):
    name: int
    type: int
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    align: int = 1
    entry_size: int = 0


class ProgramHeader(NamedTuple):
    type: int
    offset: int
    virtual_address: int
    address: int
    file_size: int
    memory_size: int
    flags: int
    align: int


class Relocation(NamedTuple):
    address: int
    type: int
    symbol: int
    addend: int


@dataclass
class Section:
    """A section that has no address."""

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
    value: int = 0


def is_elf(data: bytes) -> bool:
    return data.startswith(MAGIC)


class ElfReader:
    """Each part is checked when it is read."""

    def __init__(self, reader: Reader) -> None:
        if not reader.data.startswith(MAGIC + b"\x01\x01"):
            raise reader.error("it is not a 32-bit little-endian ELF")
        fields = _HEADER.unpack(reader.slice(0, _HEADER.size, "the header"))
        os_abi, abi_version, kind, machine, _, entry = fields[4:10]
        self._segments_at, self._sections_at, flags = fields[10:13]
        self._segment_count, _, self._section_count, self._names_index = fields[15:]
        self.header = Header(kind, machine, entry, flags, os_abi, abi_version)
        self.error, self._slice = reader.error, reader.slice

    @cached_property
    def sections(self) -> list[SectionHeader]:
        size = self._section_count * _SECTION.size
        table = self._slice(self._sections_at, size, "the table of sections")
        return [SectionHeader(*row) for row in _SECTION.iter_unpack(table)]

    @cached_property
    def _names(self) -> bytes:
        return self.content(self._names_index, "the table of section names")

    def section_names(self) -> list[str]:
        names = self._names
        return [text_of(names[row.name : row.name + _LONGEST_NAME]) for row in self.sections]

    def content(self, index: int, part: str, entry_size: int = 1) -> bytes:
        if index >= len(self.sections) or self.sections[index].size % entry_size:
            raise self.error(f"{part} is damaged")
        return self._slice(self.sections[index].offset, self.sections[index].size, part)

    def whole_sections(self) -> list[Section]:
        sections = []
        for index, name in enumerate(self.section_names()):
            row = self.sections[index]
            content = b"" if row.type in (0, NOBITS) else self.content(index, "a section")
            sections.append(Section(name, row.type, content, row.flags, row.link, row.info))
        return sections

    def _first(self, kind: int) -> int | None:
        return next((index for index, row in enumerate(self.sections) if row.type == kind), None)

    def symbols(self, kind: int = SYMTAB) -> list[Symbol]:
        """Those of the first table of this kind, from the null symbol on."""
        if (index := self._first(kind)) is None:
            return []
        strings = self.content(self.sections[index].link, "the table of symbol names")
        rows = _SYMBOL.iter_unpack(self.content(index, "the symbol table", _SYMBOL.size))
        return [
            Symbol(text_of(strings[name : name + _LONGEST_NAME]), size, info, section, value)
            for name, value, size, info, section in rows
        ]

    def relocations(
        self, index: int | None = None, part: str = "the table of relocations"
    ) -> list[Relocation]:
        """Those of one table, by default the first."""
        if index is None and (index := self._first(RELA)) is None:
            return []
        if self.sections[index].type == REL:
            raise self.error(f"{part} has no addends")
        rows = _RELOCATION.iter_unpack(self.content(index, part, _RELOCATION.size))
        return [
            Relocation(at, info & 255, info >> 8, addend - (addend >> 31 << 32))
            for at, info, addend in rows
        ]

    def loaded(self, most_bytes: int) -> list[tuple[int, bytes]]:
        """Each segment that is loaded, at its address and filled up with zeros."""
        size = self._segment_count * _SEGMENT.size
        table = self._slice(self._segments_at, size, "the table of segments")
        found = []
        for row in map(ProgramHeader._make, _SEGMENT.iter_unpack(table)):
            if row.type == LOAD:
                if row.memory_size > most_bytes:
                    raise self.error(f"a segment is larger than {most_bytes} bytes")
                data = self._slice(row.offset, row.file_size, "a segment") if row.file_size else b""
                found.append((row.address, data.ljust(row.memory_size, b"\0")))
        return found


class ElfWriter:
    """The header and the segments' table, the contents, and last the sections' table.

    The first section that is added must be the one with the sections' names.
    """

    def __init__(self, segments: int) -> None:
        self.sections = [SectionHeader(0, 0, align=0)]
        self._body = bytearray(_HEADER.size + _SEGMENT.size * segments)

    def place(self, content: bytes, align: int) -> int:
        """Appends contents, and gives their offset."""
        self._body += bytes(-len(self._body) % align) + content
        return len(self._body) - len(content)

    def add(self, row: SectionHeader, content: bytes, align: int) -> int:
        """Appends a section, and gives its index."""
        offset, entry_size = self.place(content, align), _ENTRY_SIZES.get(row.type, 0)
        size = row.size or len(content)
        self.sections.append(row._replace(offset=offset, size=size, entry_size=entry_size))
        return len(self.sections) - 1

    def finish(self, header: Header, segments: list[ProgramHeader], align: int) -> bytes:
        table_at = self.place(b"".join(_SECTION.pack(*row) for row in self.sections), align)
        start = _HEADER.pack(
            *(MAGIC, 1, 1, 1, header.os_abi, header.abi_version),
            *(header.type, header.machine, 1, header.entry),
            *(_HEADER.size if segments else 0, table_at, header.flags, _HEADER.size),
            *(_SEGMENT.size if segments else 0, len(segments)),
            *(_SECTION.size, len(self.sections), 1),
        ) + b"".join(_SEGMENT.pack(*segment) for segment in segments)
        return start + self._body[len(start) :]


def symbol_table(symbols: Iterable[Symbol], string_offset: Callable[[str], int]) -> bytes:
    return b"".join(
        _SYMBOL.pack(
            string_offset(s.name) if s.name else 0, s.value & 0xFFFFFFFF, s.size, s.info, s.section
        )
        for s in symbols
    )


def relocation_table(relocations: Iterable[Relocation]) -> bytes:
    return b"".join(
        _RELOCATION.pack(at, symbol << 8 | kind, addend & 0xFFFFFFFF)
        for at, kind, symbol, addend in relocations
    )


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
    return symbol_table(symbols, offsets.__getitem__), strings


def write_elf(sections: list[Section], os_abi: int, abi_version: int) -> bytes:
    """Lays out sections, of which the first is the null one and the second takes the names."""
    sections[1].content, names = _string_table([section.name for section in sections])
    mapped = [s for s in sections if s.type == DYNAMIC or (s.type == PROGBITS and s.flags & ALLOC)]
    table_size = _SEGMENT.size * (1 + len(mapped))
    segments = [ProgramHeader(_PROGRAM_HEADERS, _HEADER.size, 0, 0, table_size, table_size, 4, 0)]
    writer = ElfWriter(1 + len(mapped))
    for s in sections[1:]:
        align = {PROGBITS: 16, STRTAB: 1}.get(s.type, 4)
        row = SectionHeader(names[s.name], s.type, s.flags, link=s.link, info=s.info, align=align)
        row = writer.sections[writer.add(row, s.content, 16)]
        if any(s is other for other in mapped):
            kind = _DYNAMIC_SEGMENT if s.type == DYNAMIC else LOAD
            access = 5 if s.flags & EXECUTE else 6
            segments.append(ProgramHeader(kind, row.offset, 0, 0, row.size, row.size, access, 16))
    return writer.finish(
        Header(EXECUTABLE, 1, os_abi=os_abi, abi_version=abi_version), segments, 16
    )
