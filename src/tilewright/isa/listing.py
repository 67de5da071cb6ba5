"""Prints machine code: as a listing in LLVM's layout, or as source that assembles to the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tilewright.formats.core_elf import ABSOLUTE, ElfSymbol, ObjectFile, Relocation, Section
from tilewright.isa.codec import DecodeError, InstructionSet
from tilewright.isa.cores import core_target
from tilewright.isa.model import Bundle, Symbol

_ATTRIBUTES = {
    "code": '"ax",@progbits',
    "rodata": '"a",@progbits',
    "data": '"aw",@progbits',
    "bss": '"aw",@nobits',
}
_BYTES_IN_A_ROW = 16

Lines = Iterator[str]


class _Item(NamedTuple):
    """A bundle, or bytes that are none, with the symbols and relocations at its start."""

    offset: int
    data: bytes
    bundle: Bundle | None
    labels: list[ElfSymbol]
    relocations: list[Relocation]


def _items(isa: InstructionSet, file: ObjectFile, section: Section) -> Iterator[_Item]:
    """Nothing reaches over a symbol or a relocation, so reading finds its step again there."""
    labels, relocations = defaultdict(list), defaultdict(list)
    # Chess marks the last byte of each function of an executable, which is inside a bundle.
    step = 2 if section.kind == "code" and file.entry is not None else 1
    for symbol in file.symbols:
        offset = symbol.value - section.address
        if symbol.section == section.name and offset in range(0, section.size + 1, step):
            labels[offset].append(symbol)
    for relocation in section.relocations if file.entry is None else ():
        relocations[relocation.offset].append(relocation)
    stops = sorted({0, *labels, *relocations, section.size})
    for start, stop in pairwise(stops):
        stretch, at = section.data[start:stop], 0
        while at < stop - start:
            bundle, size = None, _BYTES_IN_A_ROW
            if section.kind == "bss":
                size = stop - start
            elif section.kind != "code":
                size = 4 if relocations[start + at] else size
            elif (start + at) % 2:
                size = 1
            else:
                try:
                    bundle = isa.decode(stretch, at, section.address + start + at)
                    size = bundle.size
                except DecodeError as error:
                    size = error.size
            data = bytes(size) if section.kind == "bss" else stretch[at : at + size]
            yield _Item(start + at, data, bundle, labels[start + at], relocations[start + at])
            at += len(data)
    yield _Item(section.size, b"", None, labels[section.size], [])


def _text(isa: InstructionSet, item: _Item, hexadecimal: bool, symbols: bool = False) -> str:
    raw = ".byte " + ", ".join(f"{byte:#04x}" for byte in item.data)
    if (bundle := item.bundle) is None:
        return f"{raw}  // no bundle"
    if isa.encode(bundle.instructions) != item.data:
        return f"{raw}  // {bundle.text(hexadecimal)}, with spare bits set"
    if symbols:
        targets = {each.type: Symbol(each.symbol, each.addend) for each in item.relocations}
        bundle = isa.with_symbols(bundle, targets)
    return bundle.text(hexadecimal)


def listing(file: ObjectFile, hexadecimal: bool = True, raw: bool = True) -> Lines:
    """The code sections, with addresses, symbols, relocations and, if `raw`, bytes."""
    isa = core_target(file.arch).isa
    for section in file.sections:
        if section.kind != "code" or not section.size:
            continue
        yield from ("", f"Disassembly of section {section.name}:")
        for item in _items(isa, file, section):
            address = section.address + item.offset
            for label in item.labels:
                yield from ("", f"{address:08x} <{label.name}>:")
            if item.data:
                shown = f"{item.data.hex(' '):<47}  " if raw else ""
                yield f"{address:8x}: {shown}{_text(isa, item, hexadecimal)}"
            for each in item.relocations:
                target = each.symbol + (f"{each.addend:+#x}" if each.addend else "")
                yield f"{'':10}{address:08x}:  R_AIE_{each.type}  {target}"


def _declaration(symbol: ElfSymbol) -> Lines:
    if symbol.binding != "local":
        yield f"    {'.weak' if symbol.binding == 'weak' else '.globl'} {symbol.name}"
    if symbol.kind:
        yield f"    .type {symbol.name},@{symbol.kind}"
    if symbol.size:
        yield f"    .size {symbol.name}, {symbol.size}"


def _data(item: _Item) -> str:
    if item.relocations:
        return f".word {Symbol(item.relocations[0].symbol, item.relocations[0].addend)}"
    if any(item.data):
        return ".byte " + ", ".join(f"{byte:#04x}" for byte in item.data)
    return f".zero {len(item.data)}"


def source(file: ObjectFile, hexadecimal: bool = True) -> Lines:
    """Every section and symbol. An object's relocations become symbols in the instructions."""
    isa = core_target(file.arch).isa
    for symbol in file.symbols:
        if symbol.section == ABSOLUTE:
            yield from (*_declaration(symbol), f"    .set {symbol.name}, {symbol.value:#x}")
        elif symbol.section is None and symbol.binding == "weak":
            yield from _declaration(symbol)
    for section in file.sections:
        where = f"  // at {section.address:#x}" if section.address else ""
        yield f"    .section {section.name},{_ATTRIBUTES[section.kind]}{where}"
        yield f"    .p2align {section.align.bit_length() - 1}"
        for item in _items(isa, file, section):
            for label in item.labels:
                yield from (*_declaration(label), f"{label.name}:")
            if item.data:
                is_code = section.kind == "code"
                yield f"    {_text(isa, item, hexadecimal, True) if is_code else _data(item)}"
