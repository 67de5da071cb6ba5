"""The source lines that an ELF's DWARF gives for its machine code."""

from __future__ import annotations

import io
import posixpath
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from tilewright.diagnostics import Location
from tilewright.formats import elf32

#: In an object every section starts at 0, so each is given a place of its own while it is read.
_SECTION_SHIFT = 20


def _relocated(data: bytes, reader: elf32.ElfReader) -> bytes:
    """Debug sections hold only whole words to fill in."""
    patched, symbols, rows = bytearray(data), reader.symbols(), reader.sections
    for index, row in enumerate(rows):
        if row.type != elf32.RELA or rows[row.info].flags & elf32.ALLOC:
            continue
        for at, _, number, addend in reader.relocations(index, "the debug information"):
            *_, home, value = symbols[number]
            if home < len(rows) and rows[home].flags & elf32.EXECUTE:
                value += home << _SECTION_SHIFT
            start = rows[row.info].offset + at
            patched[start : start + 4] = (value + addend).to_bytes(4, "little")
    return bytes(patched)


def _file_name(program: Any, number: int) -> str:
    """Before DWARF 5, files and folders count from 1."""
    first = int(program.header.version < 5)
    entry, folders = program["file_entry"][number - first], program["include_directory"]
    folder = folders[entry.dir_index - first] if entry.dir_index >= first else b""
    return str(posixpath.join(folder, entry.name).decode(errors="replace"))


def _stretches(data: bytes) -> Iterator[tuple[int, int, Location]]:
    from elftools.elf.elffile import ELFFile

    dwarf = ELFFile(io.BytesIO(data)).get_dwarf_info(relocate_dwarf_sections=False)
    for program in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
        states = [entry.state for entry in program.get_entries() if entry.state]
        for state, following in pairwise(states):
            if state.line and not state.end_sequence:
                where = Location(_file_name(program, state.file), state.line)
                yield state.address, following.address, where


def lines_by_section(data: bytes, reader: elf32.ElfReader) -> dict[int, dict[int, Location]]:
    """By the section's index, the line of each even offset. Damaged DWARF gives none."""
    is_linked = reader.header.type == elf32.EXECUTABLE
    try:
        stretches = list(_stretches(data if is_linked else _relocated(data, reader)))
    except Exception:  # pyelftools raises all kinds, and the code is of use without its lines.
        return {}
    found: dict[int, dict[int, Location]] = {}
    for index, row in enumerate(reader.sections):
        if row.flags & elf32.EXECUTE:
            base = row.address if is_linked else index << _SECTION_SHIFT
            found[index] = {
                offset: where
                for start, end, where in stretches
                for offset in range(max(start - base, 0), min(end - base, row.size), 2)
            }
    return found
