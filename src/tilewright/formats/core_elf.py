"""ELF files of a core's machine code: objects with relocations, executables, and archives.

Sections and symbols refer to each other by name, so reading makes the names unique.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tilewright.diagnostics import InputError, Location
from tilewright.formats import archive, elf32, line_table
from tilewright.formats.binary import Reader
from tilewright.frozen import frozen

ABSOLUTE = "*ABS*"
ADDRESS_SPACE = 1 << 20
MACHINE = 264

SectionKind = Literal["code", "data", "rodata", "bss"]
SymbolKind = Literal["", "object", "function"]
Binding = Literal["local", "global", "weak"]

_ARCHITECTURES = {0: "aie1", 1: "aie1", 2: "aie2", 3: "aie2p", 4: "aie2ps"}
_SYMBOL_KINDS: tuple[SymbolKind, ...] = ("", "object", "function")
_BINDINGS: tuple[Binding, ...] = ("local", "global", "weak")
_FLAGS = {
    "code": elf32.ALLOC | elf32.EXECUTE,
    "rodata": elf32.ALLOC,
    "data": elf32.ALLOC | elf32.WRITE,
    "bss": elf32.ALLOC | elf32.WRITE,
}
_OF_A_SECTION, _OF_A_FILE = 3, 4
_ABSOLUTE_INDEX, _COMMON_INDEX = 0xFFF1, 0xFFF2


class Relocation(NamedTuple):
    """`offset` is that of the bundle or word in its section, and `type` is Peano's number."""

    offset: int
    type: int
    symbol: str
    addend: int = 0


@dataclass
class Section:
    """`size` is the length of `data`, except that a bss section has none."""

    name: str
    data: bytes = b""
    address: int = 0
    size: int = 0
    align: int = 1
    kind: SectionKind = "code"
    relocations: list[Relocation] = field(default_factory=list)
    # Where each bundle was written, if it has just been assembled or its file has DWARF.
    lines: dict[int, Location] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.size = self.size or len(self.data)


@frozen
class ElfSymbol:
    """`value` is an offset in an object and an address in an executable.

    An undefined symbol has no section.
    """

    name: str
    value: int = 0
    size: int = 0
    section: str | None = None
    kind: SymbolKind = ""
    binding: Binding = "global"


@dataclass
class ObjectFile:
    """An object, or an executable if it has an entry. `name` is for messages."""

    sections: list[Section] = field(default_factory=list)
    symbols: list[ElfSymbol] = field(default_factory=list)
    entry: int | None = None
    arch: str = field(kw_only=True)
    name: str = field(default="an object", compare=False)

    def addresses(self) -> dict[str, int]:
        """The value of each defined symbol."""
        return {each.name: each.value for each in self.symbols if each.section is not None}


def is_core_elf(data: bytes) -> bool:
    return elf32.is_elf(data) and data[18:20] == MACHINE.to_bytes(2, "little")


def unique(name: str, taken: Container[str], number: int) -> str:
    """`name`, or if that is taken, the name with a number that is its owner's alone."""
    while name in taken:
        name = f"{name}.{number}"
    return name


class _Reading:
    def __init__(self, data: bytes, name: str) -> None:
        self._reader = reader = elf32.ElfReader(Reader(data, "an AIE ELF"))
        kind, machine, entry, flags, *_ = reader.header
        if machine != MACHINE:
            raise reader.error(f"its code is for machine {machine}, and the AIE is {MACHINE}")
        if kind not in (elf32.RELOCATABLE, elf32.EXECUTABLE):
            raise reader.error("it is neither an object nor an executable")
        if flags & 7 not in _ARCHITECTURES:
            raise reader.error(f"its flags {flags:#x} name no known architecture")
        self._data, self._rows = data, reader.sections
        self._sections: dict[int, Section] = {}
        self._section_names = {ABSOLUTE}
        self._symbol_names: list[str | None] = []
        start = entry if kind == elf32.EXECUTABLE else None
        self._file = ObjectFile(entry=start, arch=_ARCHITECTURES[flags & 7], name=name)

    def _add(self, section: Section) -> Section:
        section.name = unique(section.name, self._section_names, len(self._section_names))
        if section.align.bit_count() != 1 or section.align > ADDRESS_SPACE:
            raise self._reader.error(f"'{section.name}' has an alignment of {section.align}")
        if sum(each.size for each in (section, *self._file.sections)) > 16 * ADDRESS_SPACE:
            raise self._reader.error(f"'{section.name}' takes it far beyond a core's memory")
        self._section_names.add(section.name)
        self._file.sections.append(section)
        return section

    def _read_sections(self) -> None:
        names = self._reader.section_names()
        for index, row in enumerate(self._rows):
            if not row.flags & elf32.ALLOC:
                continue
            name = names[index] or f".section{index}"
            kind: SectionKind = "data" if row.flags & elf32.WRITE else "rodata"
            kind = (
                "bss" if row.type == elf32.NOBITS else "code" if row.flags & elf32.EXECUTE else kind
            )
            data = b"" if kind == "bss" else self._reader.content(index, f"the section '{name}'")
            address = 0 if self._file.entry is None else row.address
            section = Section(name, data, address, row.size, row.align or 1, kind)
            self._sections[index] = self._add(section)

    def _read_symbols(self) -> None:
        symbols = self._reader.symbols()
        taken = {symbol.name for symbol in symbols if symbol.info >> 4}
        for number, (name, size, info, home, value) in enumerate(symbols):
            binding = _BINDINGS[min(info >> 4, 2)]
            section = self._sections[home].name if home in self._sections else None
            if home == _COMMON_INDEX:
                common = Section(f".bss.{name}", size=size, align=value or 1, kind="bss")
                section, value, binding = self._add(common).name, 0, "weak"
            elif home == _ABSOLUTE_INDEX or (home and not section and self._file.entry is not None):
                # A linker script leaves buffers' symbols in whichever section came last.
                section = ABSOLUTE
            if info & 15 == _OF_A_SECTION:
                name = f".L{section}" if section not in (None, ABSOLUTE) else ""
            if not name or info & 15 == _OF_A_FILE or (home and section is None):
                self._symbol_names.append(None)
                continue
            if binding == "local" and home:
                name = unique(name, taken, number)
                taken.add(name)
            kind = _SYMBOL_KINDS[info & 15 if info & 15 < len(_SYMBOL_KINDS) else 0]
            self._file.symbols.append(ElfSymbol(name, value, size, section, kind, binding))
            self._symbol_names.append(name)

    def _merge_references(self) -> None:
        """Chess repeats a symbol as undefined for each function that uses it, even its own."""
        defined = self._file.addresses()
        kept = [s for s in self._file.symbols if s.section is not None or s.name not in defined]
        self._file.symbols = list({(s.name, s.section): s for s in kept}.values())

    def _read_relocations(self, index: int, section: Section) -> None:
        part = f"the table of relocations for '{section.name}'"
        for at, kind, number, addend in self._reader.relocations(index, part):
            symbol = self._symbol_names[number] if number < len(self._symbol_names) else None
            offset = at - section.address
            if symbol is None or not 0 <= offset < len(section.data):
                raise self._reader.error(f"{part} is damaged")
            section.relocations.append(Relocation(offset, kind, symbol, addend))

    def read(self) -> ObjectFile:
        self._read_sections()
        self._read_symbols()
        self._merge_references()
        relocated = {
            row.info: index
            for index, row in enumerate(self._rows)
            if row.type in (elf32.RELA, elf32.REL)
        }
        for target, index in relocated.items():
            if target in self._sections:
                self._read_relocations(index, self._sections[target])
        if ".debug_line" in self._reader.section_names():
            for index, lines in line_table.lines_by_section(self._data, self._reader).items():
                if index in self._sections:
                    self._sections[index].lines = lines
        return self._file


def read(data: bytes, name: str = "an object") -> ObjectFile:
    """Sections that are not loaded are left out, but for the lines in debug information."""
    return _Reading(data, name).read()


def loaded_segments(data: bytes, name: str) -> list[tuple[int, bytes]]:
    """What an executable loads, by address. What the file does not fill is zeroed."""
    try:
        return elf32.ElfReader(Reader(data, "an ELF")).loaded(ADDRESS_SPACE)
    except InputError as error:
        reason = error.diagnostic.message.partition(": ")[2]
        raise InputError(f"'{name}' is not a core's ELF file: {reason}") from None


def read_archive(data: bytes, name: str = "an archive") -> list[ObjectFile]:
    objects = []
    for member, content in archive.read_archive(data, f"'{name}'"):
        try:
            objects.append(read(content, f"{name}({member})"))
        except InputError as error:
            raise InputError(f"the member '{member}': {error.diagnostic.message}") from None
    return objects


class _Writing:
    def __init__(self, file: ObjectFile) -> None:
        self._file = file
        self._loaded = [s for s in file.sections if s.size and file.entry is not None]
        self._writer = elf32.ElfWriter(len(self._loaded))
        self._strings = bytearray(1)

    def _string(self, text: str) -> int:
        self._strings += text.encode() + b"\0"
        return len(self._strings) - len(text.encode()) - 1

    def _append(self, name: str, kind: int, content: bytes, **fields: int) -> int:
        row = elf32.SectionHeader(self._string(name), kind, align=4)._replace(**fields)
        return self._writer.add(row, content, max(4, min(row.align, 64)))

    def _append_symbols(self, homes: dict[str | None, int]) -> tuple[int, dict[str, int]]:
        symbols = sorted(self._file.symbols, key=lambda each: each.binding != "local")
        rows = [elf32.Symbol("")]
        for each in symbols:
            info = _BINDINGS.index(each.binding) << 4 | _SYMBOL_KINDS.index(each.kind)
            rows.append(elf32.Symbol(each.name, each.size, info, homes[each.section], each.value))
        table = elf32.symbol_table(rows, self._string)
        first_global = 1 + sum(each.binding == "local" for each in symbols)
        shape = {"link": 1, "info": first_global}
        index = self._append(".symtab", elf32.SYMTAB, table, **shape)
        return index, {each.name: number for number, each in enumerate(symbols, 1)}

    def _segment(self, section: Section, row: elf32.SectionHeader) -> elf32.ProgramHeader:
        access = {"code": 5, "rodata": 4}.get(section.kind, 6)
        place = (row.offset, section.address, section.address)
        return elf32.ProgramHeader(
            elf32.LOAD, *place, len(section.data), section.size, access, min(row.align, 64)
        )

    def write(self) -> bytes:
        file = self._file
        names = self._append(".strtab", elf32.STRTAB, b"", align=1)
        homes: dict[str | None, int] = {None: 0, ABSOLUTE: _ABSOLUTE_INDEX}
        for s in file.sections:
            kind = elf32.NOBITS if s.kind == "bss" else elf32.PROGBITS
            shape = {"flags": _FLAGS[s.kind], "address": s.address, "align": s.align}
            homes[s.name] = self._append(s.name, kind, s.data, size=s.size, **shape)
        symbols, numbers = self._append_symbols(homes)
        for s in filter(lambda each: each.relocations, file.sections):
            table = elf32.relocation_table(
                elf32.Relocation(s.address + at, number, numbers[symbol], addend)
                for at, number, symbol, addend in s.relocations
            )
            shape = {"link": symbols, "info": homes[s.name]}
            self._append(f".rela{s.name}", elf32.RELA, table, flags=elf32.INFO_LINK, **shape)
        rows, offset = self._writer.sections, self._writer.place(bytes(self._strings), 1)
        rows[names] = rows[names]._replace(offset=offset, size=len(self._strings))
        kind = elf32.RELOCATABLE if file.entry is None else elf32.EXECUTABLE
        flags = max(number for number, name in _ARCHITECTURES.items() if name == file.arch)
        segments = [self._segment(s, rows[homes[s.name]]) for s in self._loaded]
        return self._writer.finish(elf32.Header(kind, MACHINE, file.entry or 0, flags), segments, 4)


def write(file: ObjectFile) -> bytes:
    return _Writing(file).write()
