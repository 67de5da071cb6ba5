"""What all ELFs for XRT have in common: the tables by which it patches them, and their notes."""

from __future__ import annotations

import hashlib

from tilewright.formats import elf32
from tilewright.formats.binary import pack_words
from tilewright.formats.elf32 import ALLOC, Section, Symbol

_GLOBAL_OBJECT = 0x11
_UID = ".note.xrt.UID"
_STRTAB, SYMTAB_INDEX, _DYNSTR, _DYNSYM, _RELA = range(2, 7)


class XrtElfWriter:
    def __init__(self) -> None:
        self.sections = [
            Section("", 0),
            Section(".shstrtab", elf32.STRTAB),
            Section(".strtab", elf32.STRTAB),
            Section(".symtab", elf32.SYMTAB, link=_STRTAB, info=1),
            Section(".dynstr", elf32.STRTAB),
            Section(".dynsym", elf32.DYNSYM, flags=ALLOC, link=_DYNSTR, info=1),
            Section(".rela.dyn", elf32.RELA, flags=ALLOC, link=_DYNSYM),
        ]
        self.symbols = [Symbol("")]
        self.dynamic = [Symbol("")]
        self.dynamic_numbers: dict[tuple[str, int], int] = {}
        self.relocations: list[elf32.Relocation] = []

    def add(self, section: Section) -> int:
        self.sections.append(section)
        return len(self.sections) - 1

    def relocate(self, name: str, size: int, text: int, at: int, kind: int, addend: int) -> None:
        number = self.dynamic_numbers.setdefault((name, text), len(self.dynamic))
        if number == len(self.dynamic):
            self.dynamic.append(Symbol(name, size & 0xFFFFFFFF, _GLOBAL_OBJECT, text))
        self.relocations.append(elf32.Relocation(at, kind, number, addend))

    def add_note(self, name: str, kind: int, content: bytes) -> None:
        self.add(
            Section(name, elf32.NOTE, pack_words([4, len(content), kind]) + b"XRT\0" + content)
        )

    def add_tables(self) -> None:
        """It comes after the last symbol and relocation."""
        sections = self.sections
        sections[SYMTAB_INDEX].content, sections[_STRTAB].content = elf32.pack_symbols(self.symbols)
        sections[_DYNSYM].content, sections[_DYNSTR].content = elf32.pack_symbols(self.dynamic)
        sections[_RELA].content = elf32.relocation_table(self.relocations)
        dynamic = pack_words([7, _RELA, 8, len(sections[_RELA].content)])
        self.add(Section(".dynamic", elf32.DYNAMIC, dynamic, ALLOC, _DYNSTR))

    def add_uid(self) -> None:
        digest = hashlib.sha256(b"".join(section.content for section in self.sections)).digest()
        self.add_note(_UID, 4, digest[:16])
