"""An instruction set: its encoder, decoder and parser, and the rules of its pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from tilewright.diagnostics import InputError
from tilewright.isa import syntax
from tilewright.isa.model import (
    Access,
    Bundle,
    Form,
    Format,
    Instruction,
    Symbol,
    Value,
)
from tilewright.isa.table import Table


class DecodeError(InputError):
    """Bytes that are no bundle. `size` is how many of them to skip."""

    def __init__(self, message: str, address: int, size: int) -> None:
        super().__init__(message)
        self.address = address
        self.size = size


class EncodeError(InputError):
    """Instructions that make no bundle."""


class InstructionSet:
    def __init__(self, name: str, table: Table) -> None:
        self.name = name
        self.forms = table.forms
        self.classes = table.classes
        self.formats = table.formats
        self.patches = table.patches
        self.delay_slots = table.facts["delay_slots"]
        self.loop_setup = table.facts["loop_setup"]
        self._table = table
        self._spellings = {register.lower(): register for register in table.widths}
        self._relocations = {(p.size, p.field.mask): n for n, p in table.patches.items()}
        self._leaves: dict[str, tuple[str, ...]] = {}
        for register in table.widths:
            pieces = table.pieces.get(register, ())
            leaves = tuple(leaf for piece in pieces for leaf in self._leaves[piece])
            self._leaves[register] = leaves or (register,)
        self._parts = {register: frozenset(leaves) for register, leaves in self._leaves.items()}
        self._mnemonics: dict[str, list[Form]] = {}
        self._by_slot: dict[str, list[Form]] = {slot: [] for slot in table.slots}
        for form in self.forms.values():
            self._mnemonics.setdefault(form.mnemonic, []).append(form)
            self._by_slot[form.slot].append(form)
        for forms in self._by_slot.values():
            forms.sort(key=lambda form: -form.mask.bit_count())
        self.nops = {f.slot: Instruction(f) for f in self.forms.values() if "nop" in f.flags}
        self._by_nibble = [
            [each for each in self.formats if not (each.bits ^ nibble) & each.mask & 15]
            for nibble in range(16)
        ]
        self._decode_slot = lru_cache(1 << 16)(self._search_slot)
        self._holding = cache(self._search_formats)

    # Registers

    @property
    def registers(self) -> Iterable[str]:
        return self._table.widths.keys()

    def bits(self, register: str) -> int:
        return self._table.widths[register]

    def leaves(self, register: str) -> tuple[str, ...]:
        """The smallest registers that this one is made of, from its low end."""
        return self._leaves[register]

    def parts(self, register: str) -> frozenset[str]:
        """The same as a set: two registers overlap if their parts do."""
        return self._parts[register]

    # Bytes to bundles

    def size_at(self, data: bytes, offset: int = 0) -> int:
        return self._by_nibble[data[offset] & 15][0].size

    def decode(self, data: bytes, offset: int = 0, address: int | None = None) -> Bundle:
        address = offset if address is None else address
        left = len(data) - offset
        if left <= 0 or self.size_at(data, offset) > left:
            raise DecodeError(f"the code ends inside the bundle at {address:#x}", address, left)
        size = self.size_at(data, offset)
        word = int.from_bytes(data[offset : offset + size], "little")
        for layout in self._by_nibble[word & 15]:
            if word & layout.mask == layout.bits:
                found = [
                    self._decode_slot(slot, word >> shift & (1 << self._table.slots[slot]) - 1)
                    for slot, shift in layout.shifts.items()
                ]
                if None not in found:
                    return Bundle(tuple(filter(None, found)), size, address)
        shown = bytes(data[offset : offset + size]).hex(" ")
        message = f"the bytes at {address:#x} are no {self.name.upper()} bundle: {shown}"
        raise DecodeError(message, address, size)

    def _search_slot(self, slot: str, word: int) -> Instruction | None:
        # Forms share fixed bits, and differ in which register codes exist.
        for form in self._by_slot[slot]:
            if word & form.mask == form.bits:
                values = [operand.decode(word) for operand in form.operands]
                if None not in values:
                    return Instruction(form, tuple(v for v in values if v is not None))
        return None

    def disassemble(self, data: bytes, address: int = 0) -> Iterator[Bundle]:
        offset = 0
        while offset < len(data):
            bundle = self.decode(data, offset, address + offset)
            yield bundle
            offset += bundle.size

    # Bundles to bytes

    def _search_formats(self, slots: frozenset[str]) -> list[Format]:
        holding = [each for each in self.formats if slots <= each.shifts.keys()]
        return sorted(holding, key=lambda each: (each.size, len(each.shifts)))

    def sizes(self, slots: Iterable[str]) -> tuple[int, ...]:
        """The sizes of the formats that hold these slots, each at most once, in rising order."""
        wanted = list(slots)
        if len(set(wanted)) < len(wanted):
            return ()
        return tuple(sorted({each.size for each in self._holding(frozenset(wanted))}))

    def _format_for(self, instructions: Sequence[Instruction], size: int | None) -> Format:
        slots = [each.form.slot for each in instructions]
        for n, slot in enumerate(slots):
            if slot in slots[:n]:
                first, second = instructions[slots.index(slot)], instructions[n]
                raise EncodeError(f"'{first}' and '{second}' both need the {slot} slot")
        for layout in self._holding(frozenset(slots)):
            if size in (None, layout.size):
                return layout
        long = f"of {size} bytes " if size else ""
        raise EncodeError(f"no bundle {long}has the slots {', '.join(slots)}")

    def bundle(self, instructions: Iterable[Instruction], size: int | None = None) -> Bundle:
        """The instructions in the shortest format, or in one of `size` bytes, filled with nops."""
        given = [each for each in instructions if size is None or "nop" not in each.form.flags]
        layout = self._format_for(given, size)
        by_slot = self.nops | {each.form.slot: each for each in given}
        return Bundle(tuple(by_slot[slot] for slot in layout.shifts), layout.size)

    def encode(self, instructions: Iterable[Instruction], size: int | None = None) -> bytes:
        """The bytes of one bundle. A symbol counts as zero; `relocations` says where it goes."""
        given = list(instructions)
        if size is not None and size not in self.sizes(each.form.slot for each in given):
            given = [each for each in given if "nop" not in each.form.flags]
        layout = self._format_for(given, size)
        by_slot = self.nops | {each.form.slot: each for each in given}
        word = layout.bits
        for slot, shift in layout.shifts.items():
            form, values = by_slot[slot].form, by_slot[slot].operands
            if not form.fits(values):
                raise EncodeError(f"the operands of '{by_slot[slot]}' do not fit {form.name}")
            bits = form.bits
            for operand, value in zip(form.operands, values, strict=True):
                bits |= operand.encode(value)
            word |= bits << shift
        return word.to_bytes(layout.size, "little")

    def _immediates(self, instructions: Sequence[Instruction]) -> Iterator[tuple[int, int]]:
        """Each instruction that could take a symbol, by index, with its relocation's number."""
        layout = self._format_for(instructions, None)
        for n, each in enumerate(instructions):
            if each.form.operands and each.form.operands[-1].relocatable:
                mask = each.form.operands[-1].field.mask << layout.shifts[each.form.slot]
                yield n, self._relocations[layout.size, mask]

    def relocations(self, instructions: Sequence[Instruction]) -> list[tuple[int, Symbol]]:
        """Peano's relocation for each symbol in the shortest bundle of these instructions."""
        found = (
            (number, instructions[n].operands[-1]) for n, number in self._immediates(instructions)
        )
        return [(number, value) for number, value in found if isinstance(value, Symbol)]

    def with_symbols(self, bundle: Bundle, symbols: Mapping[int, Symbol]) -> Bundle:
        """The bundle with its relocations, given by number, in the place of their immediates."""
        instructions = list(bundle.instructions)
        for n, number in self._immediates(bundle.instructions):
            if number in symbols:
                operands = (*instructions[n].operands[:-1], symbols[number])
                instructions[n] = Instruction(instructions[n].form, operands)
        return Bundle(tuple(instructions), bundle.size, bundle.address)

    # Text to instructions

    def parse(self, text: str, constants: Mapping[str, int] | None = None) -> Instruction:
        return syntax.parse(text, self._mnemonics, self._spellings, constants or {})

    def candidates(self, mnemonic: str, operands: Iterable[Value]) -> list[Instruction]:
        values = tuple(operands)
        return [Instruction(f, values) for f in self._mnemonics.get(mnemonic, ()) if f.fits(values)]

    # The pipeline

    def _overlapping(
        self, firsts: list[Access], seconds: list[Access]
    ) -> Iterator[tuple[int, bool]]:
        """For each pair on one register, the difference of stages and whether a bypass joins it."""
        for first in firsts:
            parts = self._parts[first.register]
            for second in seconds:
                if not parts.isdisjoint(self._parts[second.register]):
                    bypassed = bool(first.bypass) and first.bypass == second.bypass
                    yield first.stage - second.stage, bypassed

    def latency(self, first: Instruction, second: Instruction) -> int | None:
        """The least cycles from the issue of `first` to that of `second`, which may be negative,
        for the registers to end as if they ran in that order. None if they share none."""
        written, rewritten = first.writes(), second.writes()
        needs = [gap + 1 - bypass for gap, bypass in self._overlapping(written, second.reads())]
        needs += [gap + bypass for gap, bypass in self._overlapping(first.reads(), rewritten)]
        needs += [gap + 1 for gap, _ in self._overlapping(written, rewritten)]
        return max(needs, default=None)

    def memory_latency(self, first: Instruction, second: Instruction) -> int | None:
        """The same for memory, if both may reach one address, and between memory and a lock."""
        one, other = first.form, second.form
        if one.memory and "lock" in other.flags:
            return one.memory[-1] - self._table.facts["lock_stall"] + 1
        if other.memory and "lock" in one.flags:
            return self._table.facts["lock_resume"] - other.memory[0] + 1
        if one.memory and other.memory and "store" in one.flags | other.flags:
            return one.memory[-1] - other.memory[0] + 1
        return None

    def conflict(
        self, first: Instruction, second: Instruction, distance: int, precautions: bool = True
    ) -> str | None:
        """A unit that both need at once if `second` issues `distance` cycles after `first`."""
        wanted = second.resources()
        for one in first.resources():
            for other in wanted:
                if one.unit == other.unit and one.stage == other.stage + distance:
                    certain = not (one.precaution or other.precaution)
                    if (one.exclusive or other.exclusive) and (precautions or certain):
                        return one.unit
        return None
