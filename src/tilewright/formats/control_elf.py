"""ELFs of control code, laid out as AMD's assembler lays them out.

An instruction ELF holds one transaction stream and goes with an xclbin. A full ELF stands alone:
it also holds PDIs, and names each of its streams `kernel:sequence`.
"""

from __future__ import annotations

import re
import struct
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import field
from typing import NamedTuple

from tilewright.formats import elf32
from tilewright.formats.binary import Reader, pack_words
from tilewright.formats.elf32 import ALLOC, EXECUTE, PROGBITS, WRITE, Section, Symbol
from tilewright.formats.extras import Extras
from tilewright.formats.transaction import (
    BLOCK_ADDRESS_WORD,
    BLOCK_DATA_WORD,
    PATCH_ADDRESS_WORD,
    PATCH_ARGUMENT_WORD,
    PATCH_OFFSET_WORD,
    CreateScratchpad,
    LoadPdi,
    Opcode,
    Transaction,
)
from tilewright.formats.xclbin import FIXED_ARGUMENTS
from tilewright.formats.xrt_elf import SYMTAB_INDEX, XrtElfWriter
from tilewright.frozen import frozen
from tilewright.target.registers import DESCRIPTOR_STRIDE

_OS_ABI = 0x45
_INSTRUCTION_VERSION, _FULL_VERSION = 0x02, 0x10
_SHIM_ADDRESS, _ADDRESS_64 = 5, 8
_ADDRESS_BYTES = range(4, 10)  # of a shim's descriptor
_WEAK_OBJECT, _WEAK_FUNCTION = 0x21, 0x22
_PACKETS_SYMBOL, _SCRATCHPAD_SYMBOL = "control-packet", "scratch-pad-ctrl"
_CONFIGURATION = ".note.xrt.configuration"
_DEBUG, _CODE = ".tilewright.map", ".tilewright.code"


@frozen
class Sequence:
    """A transaction stream. Its `control_packets` take the place of argument `packet_argument`."""

    instructions: bytes
    kernel: str = ""
    name: str = ""
    arguments: int = 3
    control_packets: bytes = b""
    packet_argument: int | None = None


@frozen
class ControlElf:
    """`columns` is the width of the partition in a full ELF, and None in an instruction ELF."""

    sequences: tuple[Sequence, ...]
    pdis: Mapping[int, bytes] = field(default_factory=dict)
    columns: int | None = None
    extras: Extras = field(default_factory=Extras)

    @property
    def is_full(self) -> bool:
        return self.columns is not None

    def to_bytes(self) -> bytes:
        return _Writer(self).finish()

    @staticmethod
    def from_bytes(data: bytes) -> ControlElf:
        reader = Reader(data, "an ELF of control code")
        file = elf32.ElfReader(reader)
        sections, abi = file.whole_sections(), file.header.os_abi
        if abi != _OS_ABI:
            raise reader.error(f"its ABI is {abi:#x}, and that of the NPUs is {_OS_ABI:#x}")
        named = {section.name: section.content for section in sections}
        pdis = {int(n[5:]): named[n] for n in named if re.fullmatch(r"\.pdi\.[0-9]{1,5}", n)}
        columns = None
        if _CONFIGURATION in named:
            columns = Reader(named[_CONFIGURATION], reader.what).words(16, 1, "a note")[0]
        sequences = tuple(_read_sequences(file, sections))
        if not sequences:
            raise reader.error("it has no section '.ctrltext'")
        extras = Extras(named.get(_DEBUG, b""), named.get(_CODE, b""))
        return ControlElf(sequences, pdis, columns, extras)


def is_control_elf(data: bytes) -> bool:
    return elf32.is_elf(data) and data[7:8] == bytes([_OS_ABI])


class _Patch(NamedTuple):
    """An address patch, with the place in the stream and the length of its descriptor."""

    number: int
    words: array[int]
    place: int
    size: int


def _patches(stream: Transaction) -> Iterator[_Patch]:
    written: dict[int, tuple[int, int]] = {}
    for number, at, words in stream.encoded_of_kind(Opcode.BLOCK_WRITE, Opcode.ADDRESS_PATCH):
        if words[0] & 0xFF == Opcode.BLOCK_WRITE:
            first = words[BLOCK_ADDRESS_WORD] - 4 * BLOCK_DATA_WORD
            for word in range(BLOCK_DATA_WORD, len(words) - 2, DESCRIPTOR_STRIDE // 4):
                written[first + 4 * word] = (at + 4 * word, 4 * words[word])
        elif found := written.get(words[PATCH_ADDRESS_WORD] & ~0xF):
            yield _Patch(number, words, *found)


def relocatable(instructions: bytes) -> bytes:
    """XRT adds a buffer's address and the addend to what a descriptor holds, so that must be 0."""
    cleared, zeros = bytearray(instructions), bytes(len(_ADDRESS_BYTES))
    for _, _, at, _ in _patches(Transaction.from_bytes(instructions)):
        cleared[at + _ADDRESS_BYTES.start : at + _ADDRESS_BYTES.stop] = zeros
    return bytes(cleared)


def unrelocatable_patch(instructions: bytes) -> int | None:
    """The first patch whose descriptor no block write holds, so that XRT could not apply it."""
    stream = Transaction.from_bytes(instructions)
    placed = {patch.number for patch in _patches(stream)}
    patches = stream.encoded_of_kind(Opcode.ADDRESS_PATCH)
    return next((number for number, _, _ in patches if number not in placed), None)


class _Writer(XrtElfWriter):
    def __init__(self, elf: ControlElf) -> None:
        super().__init__()
        self.elf = elf

    def add_sequence(self, number: int, sequence: Sequence) -> None:
        suffix = f".{number}" if self.elf.is_full else ""
        text = self.add(
            Section(f".ctrltext{suffix}", PROGBITS, sequence.instructions, ALLOC | EXECUTE)
        )
        members = [text]
        if packets := sequence.control_packets:
            members.append(
                self.add(Section(f".ctrldata{suffix}", PROGBITS, packets, ALLOC | WRITE))
            )
        stream = Transaction.from_bytes(sequence.instructions)
        for _, at, op in stream.of_kind(Opcode.LOAD_PDI, Opcode.CREATE_SCRATCHPAD):
            if isinstance(op, LoadPdi) and op.id in self.elf.pdis:
                self.relocate(f".pdi.{op.id}", 0, text, at + 8, _ADDRESS_64, 0)
            elif isinstance(op, CreateScratchpad):
                self.relocate(_SCRATCHPAD_SYMBOL, op.size, text, at + 8, _ADDRESS_64, 0)
        first = 0 if self.elf.is_full else FIXED_ARGUMENTS
        for _, words, at, size in _patches(stream):
            argument, (low, high) = words[PATCH_ARGUMENT_WORD], words[PATCH_OFFSET_WORD:][:2]
            own = packets and argument == sequence.packet_argument
            name = _PACKETS_SYMBOL if own else str(first + argument)
            self.relocate(name, size, text, at, _SHIM_ADDRESS, low | high << 32)
        if self.elf.is_full:
            self.name_group(number, sequence, members)

    def name_group(self, number: int, sequence: Sequence, members: list[int]) -> None:
        count = max(s.arguments for s in self.elf.sequences if s.kernel == sequence.kernel)
        mangled = f"_Z{len(sequence.kernel)}{sequence.kernel}{'Pc' * count}"
        kernel = Symbol(mangled, 0, _WEAK_FUNCTION)
        if kernel not in self.symbols:
            self.symbols.append(kernel)
        self.symbols.append(Symbol(sequence.name, 0, _WEAK_OBJECT, self.symbols.index(kernel)))
        content, symbol = pack_words([1, *members]), len(self.symbols) - 1
        self.add(Section(f".group.{number}", elf32.GROUP, content, ALLOC, SYMTAB_INDEX, symbol))

    def finish(self) -> bytes:
        elf, sections = self.elf, self.sections
        for number, pdi in sorted(elf.pdis.items()):
            self.add(Section(f".pdi.{number}", PROGBITS, pdi, ALLOC | EXECUTE))
        for number, sequence in enumerate(elf.sequences):
            self.add_sequence(number, sequence)
        self.add_tables()
        if elf.columns is not None:
            self.add_note(_CONFIGURATION, 6, pack_words([elf.columns]))
        self.add_uid()
        for name, content in ((_DEBUG, elf.extras.debug_section), (_CODE, elf.extras.code_section)):
            if content:
                self.add(Section(name, PROGBITS, content))
        return elf32.write_elf(
            sections, _OS_ABI, _FULL_VERSION if elf.is_full else _INSTRUCTION_VERSION
        )


def _read_sequences(reader: elf32.ElfReader, sections: list[Section]) -> Iterator[Sequence]:
    symbols = reader.symbols(elf32.SYMTAB)
    names: dict[int, tuple[str, str, int]] = {}
    for group in (section for section in sections if section.type == elf32.GROUP):
        if group.info >= len(symbols) or symbols[group.info].section >= len(symbols):
            raise reader.error(f"the group '{group.name}' has no name")
        instance = symbols[group.info]
        kernel, arguments = _demangled(symbols[instance.section].name)
        members = struct.unpack_from(f"<{len(group.content) // 4}I", group.content)[1:]
        names |= dict.fromkeys(members, (kernel, instance.name, arguments))
    named = {section.name: section.content for section in sections}
    for number, section in enumerate(sections):
        if section.name.startswith(".ctrltext"):
            packets = named.get(section.name.replace("text", "data", 1), b"")
            slot = _packet_argument(reader, sections, number) if packets else None
            yield Sequence(section.content, *names.get(number, ("", "", 3)), packets, slot)


def _demangled(symbol: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"_Z([0-9]{1,4})(.*)", symbol)):
        return symbol, 0
    length, rest = int(found[1]), found[2]
    return rest[:length], len(rest[length:].replace("P", ""))


def _packet_argument(reader: elf32.ElfReader, sections: list[Section], text: int) -> int | None:
    """Which argument of a stream's patches the relocations redirect to its control packets."""
    symbols = reader.symbols(elf32.DYNSYM)
    ours = {n for n, s in enumerate(symbols) if s.section == text and _PACKETS_SYMBOL in s.name}
    places = {each.address for each in reader.relocations() if each.symbol in ours}
    patches = _patches(Transaction.from_bytes(sections[text].content))
    return next((each.words[PATCH_ARGUMENT_WORD] for each in patches if each.place in places), None)
