"""What an instruction set is made of: operands, forms, instructions and bundles.

Stages count from 1, the cycle of issue. An operand is read as its stage begins, and a result
lands as its stage ends, or a cycle sooner for a reader on the same bypass.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tilewright.frozen import frozen


@frozen
class Field:
    """The bits of a word that hold a number, which need not be next to each other."""

    mask: int

    @cached_property
    def runs(self) -> tuple[tuple[int, int], ...]:
        """The shift and the width of each run of bits, from the lowest."""
        runs, rest = [], self.mask
        while rest:
            shift = (rest & -rest).bit_length() - 1
            width = ((rest >> shift) ^ ((rest >> shift) + 1)).bit_length() - 1
            runs.append((shift, width))
            rest &= -1 << shift + width
        return tuple(runs)

    @property
    def width(self) -> int:
        return self.mask.bit_count()

    def get(self, word: int) -> int:
        value = 0
        for shift, width in reversed(self.runs):
            value = value << width | word >> shift & (1 << width) - 1
        return value

    def put(self, value: int) -> int:
        word = 0
        for shift, width in self.runs:
            word |= (value & (1 << width) - 1) << shift
            value >>= width
        return word


class Symbol(NamedTuple):
    """An immediate that the linker fills in."""

    name: str
    addend: int = 0

    def __str__(self) -> str:
        return f"({self.name}{self.addend:+})" if self.addend else self.name


Value = str | int | Symbol


@dataclass(frozen=True, eq=False)
class RegisterClass:
    """The registers that an operand may name. Naming one may read or write others besides."""

    name: str
    codes: Mapping[str, int] = field(repr=False)
    also_reads: Mapping[str, tuple[str, ...]] = field(repr=False)
    also_writes: Mapping[str, tuple[str, ...]] = field(repr=False)

    def __contains__(self, register: object) -> bool:
        return register in self.codes

    @cached_property
    def names(self) -> dict[int, str]:
        return {code: name for name, code in self.codes.items()}


@frozen
class Operand:
    """A register of a class, or else an immediate from `low` to `high`."""

    name: str
    field: Field
    registers: RegisterClass | None = None
    read: int | None = None
    write: int | None = None
    bypass: str = ""
    bypassed: RegisterClass | None = None
    low: int = 0
    high: int = 0
    step: int = 1
    relocatable: bool = False
    same_as: int | None = None

    def bypass_for(self, register: str) -> str:
        return self.bypass if self.bypassed is None or register in self.bypassed else ""

    def fits(self, value: Value) -> bool:
        if self.registers is not None:
            return value in self.registers
        if not isinstance(value, int):
            return self.relocatable and isinstance(value, Symbol)
        # A whole word may be written signed or unsigned.
        high = (1 << 32) - 1 if self.field.width == 32 else self.high
        return self.low <= value <= high and value % self.step == 0

    def encode(self, value: Value) -> int:
        if self.registers is not None:
            return self.field.put(self.registers.codes[str(value)])
        return self.field.put(value // self.step) if isinstance(value, int) else 0

    def decode(self, word: int) -> Value | None:
        code = self.field.get(word)
        if self.registers is not None:
            return self.registers.names.get(code)
        value = code * self.step
        return value if value <= self.high else value - (self.step << self.field.width)


class Access(NamedTuple):
    """A register that an instruction reads or writes."""

    register: str
    stage: int
    bypass: str = ""


class Resource(NamedTuple):
    """A unit held for one stage. Holds that are not exclusive can coincide with each other.

    A precaution is a hold that Peano assumes where the hardware's need is not published: a
    scheduler respects it, but code that ignores it is not known to be wrong.
    """

    unit: str
    stage: int
    exclusive: bool = True
    precaution: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Form:
    """One instruction of the table. Its name is the mnemonic, then `/` and a variant if needed."""

    name: str
    mnemonic: str
    syntax: str
    slot: str
    mask: int
    bits: int
    operands: tuple[Operand, ...]
    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    resources: tuple[Resource, ...]
    resources_by_operand: tuple[tuple[int, RegisterClass, Resource], ...]
    memory: tuple[int, ...]
    delay_slots: int
    flags: frozenset[str]
    seen: bool
    # The name of what it does, and the arguments for that. Empty if it is not modelled.
    meaning: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<form {self.name}>"

    def fits(self, values: tuple[Value, ...]) -> bool:
        return len(values) == len(self.operands) and all(
            operand.fits(value) and (operand.same_as is None or values[operand.same_as] == value)
            for operand, value in zip(self.operands, values, strict=True)
        )


@frozen
class Instruction:
    form: Form
    operands: tuple[Value, ...] = ()

    def __getitem__(self, name: str) -> Value:
        """The value of the operand with this letter."""
        for operand, value in zip(self.form.operands, self.operands, strict=True):
            if operand.name == name:
                return value
        raise KeyError(name)

    def text(self, hexadecimal: bool = True) -> str:
        values = {
            operand.name: f"{value:#x}" if hexadecimal and isinstance(value, int) else str(value)
            for operand, value in zip(self.form.operands, self.operands, strict=True)
        }
        return self.form.syntax.format_map(values)

    def __str__(self) -> str:
        return self.text()

    def reads(self) -> list[Access]:
        found = list(self.form.reads)
        for operand, value in zip(self.form.operands, self.operands, strict=True):
            if operand.registers is not None and operand.read is not None:
                name = str(value)
                found.append(Access(name, operand.read, operand.bypass_for(name)))
                found += [Access(other, 1) for other in operand.registers.also_reads.get(name, ())]
        return found

    def writes(self) -> list[Access]:
        found = list(self.form.writes)
        for operand, value in zip(self.form.operands, self.operands, strict=True):
            if operand.registers is not None:
                name = str(value)
                if operand.write is not None:
                    found.append(Access(name, operand.write, operand.bypass_for(name)))
                found += [Access(other, 1) for other in operand.registers.also_writes.get(name, ())]
        return found

    def resources(self) -> tuple[Resource, ...]:
        """The form's resources, and the ports of the very registers that are named."""
        return self.form.resources + tuple(
            resource
            for index, registers, resource in self.form.resources_by_operand
            if self.operands[index] in registers
        )


@frozen
class Bundle:
    """The instructions that issue in one cycle, with the nops that fill the format."""

    instructions: tuple[Instruction, ...]
    size: int
    address: int = 0

    @cached_property
    def work(self) -> tuple[Instruction, ...]:
        return tuple(each for each in self.instructions if "nop" not in each.form.flags)

    def text(self, hexadecimal: bool = True) -> str:
        return " ; ".join(each.text(hexadecimal) for each in self.instructions)

    def __str__(self) -> str:
        return self.text()


class Format(NamedTuple):
    """A layout of a bundle: its fixed bits, and each slot's shift in the order of printing."""

    size: int
    mask: int
    bits: int
    shifts: dict[str, int]


class Patch(NamedTuple):
    """What a relocation rewrites: a field of a bundle or of a data word."""

    size: int
    field: Field
    signed: bool = False
