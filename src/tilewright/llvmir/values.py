"""What an instruction can have for an operand. Values are immutable, and compare by content."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace

from tilewright.frozen import frozen
from tilewright.llvmir.types import I8, POINTER, Type, array

# Of a parameter, an argument or a result. `align` has a number, `sret` and its kin have a type,
# and any other has the text between its brackets, or None.
Attributes = Mapping[str, int | str | Type | None]


@frozen(slots=True)
class Value:
    # Hashing it would cost more than all the rest.
    type: Type = field(hash=False)

    def names(self) -> Sequence[Local | Global]:
        """The locals and symbols that it is, or is made of."""
        return (self,) if isinstance(self, (Local, Global)) else ()

    def mapped(self, change: Callable[[Value], Value]) -> Value:
        """With `change` applied to the constants within it, and then to the whole."""
        return change(self)


@frozen(slots=True)
class Local(Value):
    """A parameter, or the result of an instruction."""

    name: str


@frozen(slots=True)
class Global(Value):
    """The address of a function or a variable."""

    name: str


@frozen(slots=True)
class Int(Value):
    """Signed, as LLVM writes it, but for `true`, which is 1."""

    value: int


@frozen(slots=True)
class Float(Value):
    bits: int

    @classmethod
    def from_double(cls, type_: Type, double: int) -> Float:
        """From the bits of a double, as which LLVM writes narrower numbers too."""
        if type_.kind == "double":
            return cls(type_, double)
        (number,) = struct.unpack("<d", struct.pack("<Q", double))
        if type_.kind == "half":
            return cls(type_, *struct.unpack("<H", struct.pack("<e", number)))
        if double >> 52 & 0x7FF == 0x7FF:  # A conversion would make a signalling NaN quiet.
            single = double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
        else:
            (single,) = struct.unpack("<I", struct.pack("<f", number))
        return cls(type_, single >> 32 - type_.bits)

    def as_double(self) -> int:
        """The bits of a `float` or a `double`, as those of a double."""
        if self.type.kind == "double":
            return self.bits
        if self.bits >> 23 & 0xFF == 0xFF:
            return self.bits >> 31 << 63 | 0x7FF << 52 | (self.bits & 0x7FFFFF) << 29
        (number,) = struct.unpack("<f", struct.pack("<I", self.bits))
        return int.from_bytes(struct.pack("<d", number), "little")


@frozen(slots=True)
class Special(Value):
    """`zeroinitializer`, `null`, `undef`, `poison` or `none`."""

    word: str


@frozen(slots=True)
class Bytes(Value):
    data: bytes


@frozen(slots=True)
class _Compound(Value):
    operands: tuple[Value, ...]

    def names(self) -> Sequence[Local | Global]:
        named = (each for each in self.operands if not isinstance(each, (Int, Float, Special)))
        return [name for operand in named for name in operand.names()]

    def mapped(self, change: Callable[[Value], Value]) -> Value:
        return change(replace(self, operands=tuple(each.mapped(change) for each in self.operands)))


@frozen(slots=True)
class Aggregate(_Compound):
    """A vector, an array or a structure, with an operand for each member."""


@frozen(slots=True)
class Splat(_Compound):
    """A vector with its one operand in every lane."""


@frozen(slots=True)
class BlockAddress(_Compound):
    """Its one operand is the function."""

    label: str


@frozen(slots=True)
class Expression(_Compound):
    """An instruction over constants. Its fields mean what an instruction's do."""

    opcode: str
    flags: tuple[str, ...] = ()
    source_type: Type | None = None


@frozen(slots=True)
class InlineAssembly(Value):
    text: str
    constraints: str
    flags: tuple[str, ...] = ()


@frozen(slots=True)
class MetadataValue(Value):
    """An intrinsic's argument: the number of a node, or a string."""

    content: int | str


NULL = Special(POINTER, "null")


def zero(type_: Type) -> Special:
    return Special(type_, "zeroinitializer")


def poison(type_: Type) -> Special:
    return Special(type_, "poison")


def number(type_: Type, value: int) -> Value:
    """An integer, or a vector with it in every lane."""
    lane = Int(type_.element, value)
    return Splat(type_, (lane,)) if type_.is_vector else lane


def symbol(name: str) -> Global:
    return Global(POINTER, name)


def c_string(text: str) -> Bytes:
    data = text.encode(errors="surrogateescape") + b"\0"
    return Bytes(array(len(data), I8), data)


def natural(value: Value) -> int | None:
    """Its number, if it is an integer constant and not negative."""
    return value.value if isinstance(value, Int) and value.value >= 0 else None
