"""How a vector is held while it is lowered: in pieces of 256 bits, wherever they happen to be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tilewright.backends.native.code import Operand, Value, signed
from tilewright.llvmir.types import Type

PIECE_BITS, REGISTER_BITS = 256, 512
PIECE_BYTES, REGISTER_BYTES = 32, 64
_FEWEST_BITS = 128
FLOOR = 0
WRAP, SATURATE = 0, 1
#: Marks an instruction at which the core rounds to the floor. It gives the mode of saturation.
NARROWING = "tw.narrowing"
#: Marks a `trunc` that saturates, under that mode. It tells whether the result is signed.
CLAMPS = "tw.clamps"


class Held(NamedTuple):
    """A leaf, or one half of a leaf of 512 bits."""

    leaf: Value
    half: int = 0


class Repeated(NamedTuple):
    """One lane of `bits` bits over and over, which no register holds yet."""

    bits: int
    words: tuple[Operand, ...]

    @classmethod
    def of(cls, bits: int, *words: Operand) -> Repeated:
        """Equal constants are equal whatever their lanes."""
        if len(words) == 1 and isinstance(number := words[0], int):
            lane = number % (1 << bits)
            return cls(32, (signed(sum(lane << at for at in range(0, 32, bits))),))
        return cls(32, words[:1]) if len(words) == 2 and words[0] == words[1] else cls(bits, words)


#: None stands for undefined bits.
Piece = Held | Repeated | None
Pieces = Sequence[Piece]
ZEROS = Repeated(32, (0,))


class Wide(NamedTuple):
    """A vector. One of 128 bits is the low half of its piece."""

    type: Type
    pieces: Pieces


class Mask(NamedTuple):
    """A vector of truth values, a bit for each."""

    type: Type
    words: Sequence[Operand]


def is_wide(type_: Type) -> bool:
    is_whole = type_.bits >= _FEWEST_BITS and type_.bits.bit_count() == 1
    return type_.is_vector and is_whole and type_.element.bits in (8, 16, 32, 64)


def is_mask(type_: Type) -> bool:
    return type_.is_vector and type_.element.bits == 1 and type_.count.bit_count() == 1


def piece_count(bits: int) -> int:
    return -(-bits // PIECE_BITS)


def padded(pieces: Pieces, count: int) -> list[Piece]:
    return [*pieces, *[None] * count][:count]


def chunks(pieces: Pieces, count: int = 2) -> list[list[Piece]]:
    """By default, what each register of 512 bits would hold."""
    return [padded(pieces[start:], count) for start in range(0, len(pieces), count)]
