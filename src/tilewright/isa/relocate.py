"""Fills the addresses of symbols into sections."""

from __future__ import annotations

from collections.abc import Callable

from tilewright.diagnostics import DesignError, InputError
from tilewright.formats.core_elf import Section
from tilewright.isa.codec import InstructionSet
from tilewright.isa.target import CoreTarget


def relocated(core: CoreTarget, section: Section, address_of: Callable[[str], int | None]) -> bytes:
    """The section's bytes. A symbol without an address leaves its field as it is."""
    isa, data = core.isa, bytearray(section.data)
    for offset, number, symbol, addend in section.relocations:
        where = f"{section.name}+{offset:#x}"
        if number not in isa.patches:
            raise InputError(f"{where} has a relocation of the unknown type {number}")
        size, field, signed = isa.patches[number]
        if offset + size > len(data):
            raise InputError(f"the relocation at {where} reaches past the end of its section")
        if (address := address_of(symbol)) is None:
            continue
        value, half = address + addend, 1 << field.width - 1
        low = -half if signed or field.width == 32 else 0
        if not low <= value < (half if signed and field.width < 32 else 2 * half):
            raise DesignError(
                f"'{symbol}' gives {value:#x}, too much for the {field.width} bits at {where}",
                section.lines.get(offset),
                help=core.relocations.help_if_too_narrow,
            )
        word = int.from_bytes(data[offset : offset + size], "little")
        word = word & ~field.mask | field.put(value)
        data[offset : offset + size] = word.to_bytes(size, "little")
    return bytes(data)


def filler(isa: InstructionSet, section_kind: str, size: int) -> bytes:
    """Padding, which in code is nops."""
    if section_kind != "code":
        return bytes(size)
    nop = isa.encode([])
    return bytes(size % len(nop)) + nop * (size // len(nop))
