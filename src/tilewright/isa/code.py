"""Machine code at its addresses, with whatever is known of its names and sources."""

from __future__ import annotations

import bisect
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tilewright.diagnostics import Diagnostic, Location, Note, Severity
from tilewright.formats.core_elf import ABSOLUTE, ObjectFile, Section
from tilewright.isa.codec import DecodeError, InstructionSet
from tilewright.isa.cores import CORES, core_target
from tilewright.isa.model import Bundle
from tilewright.isa.relocate import relocated
from tilewright.isa.target import CoreTarget

# An object's sections go this far apart, so that none runs on into the next.
_GAP = 32
# Peano aligns whatever is jumped to.
_TARGET_ALIGNMENT = 16
_START_UP_BYTES = 0x100
# Compilers put nothing but bundles in program memory, so code for another core stands out.
_LEAST_DECODED = 0.9


class Finding(NamedTuple):
    """Something wrong with the bundle at `address`. Each note has a text and maybe an address."""

    kind: str
    address: int
    message: str
    notes: tuple[tuple[str, int | None], ...] = ()
    help: str | None = None
    severity: Severity = "error"


@dataclass(eq=False)
class Code:
    """`segments` is program memory, and `data` what data memory holds at first.

    `symbols` names the functions. `taken` has the code addresses that are stored or loaded as
    values, where relocations tell. `sections` names the segments of an unlinked object.
    """

    core: CoreTarget
    segments: Mapping[int, bytes]
    symbols: Mapping[str, int] = field(default_factory=dict)
    entry: int | None = 0
    data: Mapping[int, bytes] = field(default_factory=dict)
    taken: frozenset[int] | None = None
    lines: Mapping[int, Location] = field(default_factory=dict)
    sections: Mapping[int, str] = field(default_factory=dict)
    has_chess_labels: bool = False
    _decoded: dict[int, Bundle] = field(default_factory=dict, init=False, repr=False)

    @property
    def isa(self) -> InstructionSet:
        return self.core.isa

    @staticmethod
    def from_elf(file: ObjectFile) -> Code:
        """An object's code is laid out, and its references to itself are filled in."""
        core, linked = core_target(file.arch), file.entry is not None
        code = [section for section in file.sections if section.kind == "code"]
        starts: dict[str | None, int] = {section.name: section.address for section in code}
        end = 0
        for section in () if linked else code:
            starts[section.name] = end
            end += section.size + _GAP + -section.size % _GAP
        labels = [symbol for symbol in file.symbols if symbol.section in starts]
        places = {s.name: s.value + (0 if linked else starts[s.section]) for s in labels}
        functions = [s for s in labels if s.kind == "function"]
        functions += [s for s in labels if not (linked or s.kind) and s.binding != "local"]
        # A function from elsewhere gets an address at which there is no code.
        outside = {s.name: end for s in file.symbols if s.section is None}
        fixed = {s.name: s.value for s in file.symbols if s.section == ABSOLUTE}

        def contents(section: Section) -> bytes:
            if linked:
                return section.data
            known = outside | fixed | places
            wide = [
                r for r in section.relocations if r.symbol not in outside or _is_wide(core, r.type)
            ]
            return relocated(core, Section(section.name, section.data, relocations=wide), known.get)

        return Code(
            core,
            {starts[section.name]: contents(section) for section in code if section.size},
            {symbol.name: places[symbol.name] for symbol in functions},
            file.entry,
            {s.address: s.data for s in file.sections if linked and s.kind != "code"},
            _taken(core, file, places),
            {starts[s.name] + at: line for s in code for at, line in s.lines.items()},
            {} if linked else {starts[section.name]: section.name for section in code},
            any(name.startswith(("ZLS_", "TGT_F")) for name in places),
        )

    @cached_property
    def is_from_chess(self) -> bool:
        """An image has no labels, but only Chess's start-up code calls through a pointer."""
        start_up = (each for at, each in self.bundles.items() if at < _START_UP_BYTES)
        calls = (each for bundle in start_up for each in bundle.work if "call" in each.form.flags)
        first = next(calls, None) if self.entry == 0 and not self.symbols else None
        return self.has_chess_labels or (first is not None and isinstance(first.operands[-1], str))

    @cached_property
    def _starts(self) -> list[int]:
        return sorted(self.segments)

    def _segment_start(self, address: int) -> int | None:
        if index := bisect.bisect_right(self._starts, address):
            start = self._starts[index - 1]
            return start if address < start + len(self.segments[start]) else None
        return None

    def __contains__(self, address: int) -> bool:
        return self._segment_start(address) is not None

    def bundle(self, address: int) -> Bundle:
        if address not in self._decoded:
            if (start := self._segment_start(address)) is None:
                raise DecodeError(f"there is no code at {address:#x}", address, 0)
            self._decoded[address] = self.isa.decode(self.segments[start], address - start, address)
        return self._decoded[address]

    @cached_property
    def bundles(self) -> dict[int, Bundle]:
        """Every bundle that reading straight through finds, without the zeros between functions."""
        found = {}
        for start, data in sorted(self.segments.items()):
            at = 0
            while at < len(data):
                size = -(start + at) % _TARGET_ALIGNMENT or _TARGET_ALIGNMENT
                if any(data[at : at + size]):
                    size = self.isa.size_at(data, at)
                    with suppress(DecodeError):
                        found[start + at] = self.bundle(start + at)
                at += size
        return found

    def immediates(self, flag: str) -> Iterator[int]:
        """The constant addresses in instructions with this flag, such as "call"."""
        for bundle in self.bundles.values():
            for each in bundle.work:
                if flag in each.form.flags and each.operands:
                    if isinstance(value := each.operands[-1], int):
                        yield value

    @cached_property
    def constants(self) -> frozenset[int]:
        """The long constants that are loaded into registers, but for loops and the stack."""
        special = (*self.core.registers.loop_bounds, self.core.registers.stack)
        return frozenset(
            value
            for bundle in self.bundles.values()
            for each in bundle.work
            if "literal" in each.form.flags and each.operands[0] not in special
            if isinstance(value := each.operands[1], int)
        )

    @cached_property
    def functions(self) -> list[int]:
        """Where functions start: by their symbols, or else by the calls to them."""
        called = self.symbols.values() or self.immediates("call")
        return sorted({*called, *self.sections, *([] if self.entry is None else [self.entry])})

    def function_of(self, address: int) -> int | None:
        index = bisect.bisect_right(self.functions, address)
        return self.functions[index - 1] if index else None

    @cached_property
    def targets(self) -> frozenset[int]:
        """Where a jump through a register may lead."""
        if self.taken is not None:
            return self.taken
        words = {
            word
            for data in self.data.values()
            for (word,) in struct.iter_unpack("<I", data[: len(data) & -4])
        }
        aligned = (value for value in words | self.constants if value % _TARGET_ALIGNMENT == 0)
        return frozenset(value for value in aligned if value and value in self.bundles)

    @cached_property
    def _names(self) -> dict[int, str]:
        return {address: name for name, address in reversed(list(self.symbols.items()))}

    def place(self, address: int) -> str:
        """The address as a listing shows it."""
        start = self._segment_start(address)
        if start is None or not self.sections:
            return f"{address:#x}"
        section = f"{self.sections[start]}+" if len(self.sections) > 1 else ""
        return f"{section}{address - start:#x}"

    def function_name(self, start: int) -> str:
        if start in self._names:
            return f"'{self._names[start]}'"
        return (
            "the start-up code" if start == self.entry else f"the function at {self.place(start)}"
        )

    def _quoted(self, address: int) -> str:
        function = self._names.get(self.function_of(address) or 0)
        where = self.place(address) + (f" in '{function}'" if function else "")
        try:
            return f"{where}: {' ; '.join(map(str, self.bundle(address).work)) or 'nop'}"
        except DecodeError:
            return where

    def diagnostic(
        self, finding: Finding, file: Location | None = None, who: str = ""
    ) -> Diagnostic:
        """The finding with its bundles quoted, at their lines if those are known."""
        notes = [Note(f"at {self._quoted(finding.address)}")]
        for text, address in finding.notes:
            if address is None:
                notes.append(Note(text))
            else:
                notes.append(Note(f"{text} at {self._quoted(address)}", self.lines.get(address)))
        where = self.lines.get(finding.address, file)
        message = f"{who}: {finding.message}" if who else finding.message
        return Diagnostic(
            message, where, tuple(notes), finding.help, finding.kind, finding.severity
        )


def core_that_decodes(segments: Mapping[int, bytes]) -> CoreTarget | None:
    """For bytes that come with neither a device nor an ELF header, as in a foreign xclbin."""
    total = sum(len(data) - data.count(0) for data in segments.values())
    for core in CORES.values():
        bundles = Code(core, segments).bundles.values()
        decoded = sum(each.size - core.isa.encode(each.instructions).count(0) for each in bundles)
        if decoded >= _LEAST_DECODED * total:
            return core
    return None


def _is_wide(core: CoreTarget, relocation: int) -> bool:
    patch = core.isa.patches.get(relocation)
    return patch is not None and patch.field.width >= core.memory.address_bits


def _taken(core: CoreTarget, file: ObjectFile, places: Mapping[str, int]) -> frozenset[int] | None:
    if file.entry is not None and not any(section.relocations for section in file.sections):
        return None
    isa, bounds, taken = core.isa, core.registers.loop_bounds, set()
    for section in file.sections:
        for offset, number, symbol, addend in section.relocations:
            if symbol not in places:
                continue
            # Only the forms that move a value have a signed immediate.
            if section.kind == "code" and number in isa.patches and not isa.patches[number].signed:
                continue
            with suppress(DecodeError):
                work = isa.decode(section.data, offset).work if section.kind == "code" else ()
                if not any(
                    "literal" in each.form.flags and each.operands[0] in bounds for each in work
                ):
                    taken.add(places[symbol] + addend)
    return frozenset(taken)
