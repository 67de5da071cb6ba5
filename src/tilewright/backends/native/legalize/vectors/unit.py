"""Applies a core's rules to pieces of vectors, which it brings into the banks that they want."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.backends.native.code import Operand, Undefined, Value
from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BYTES,
    REGISTER_BITS,
    ZEROS,
    Held,
    Piece,
    Pieces,
    Repeated,
    chunks,
    padded,
)
from tilewright.backends.native.registers import register_file
from tilewright.backends.native.words import Builder
from tilewright.isa import CoreTarget
from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK, WIDE_BANKS

#: A word, or the pieces of a vector, or those of a vector and then some words.
Input = Operand | list[Piece] | list[Operand] | list[Piece | Operand]


def _is_in(piece: Piece, bank: str) -> bool:
    return isinstance(piece, Held) and piece.leaf.bank == bank


class Unit:
    def __init__(self, core: CoreTarget, b: Builder) -> None:
        self.core, self.b = core, b
        self.rules, self._file = core.patterns.rules, register_file(core)
        #: The mode of saturation, while it is known and the rounding is to the floor.
        self.narrowing: int | None = None

    def pieces_per_leaf(self, bank: str) -> int:
        return self.core.convention.part_bytes[bank] // PIECE_BYTES

    def pieces(self, leaves: Sequence[Operand]) -> list[Piece]:
        """Those that the wide ones among these hold."""
        wide = (leaf for leaf in leaves if isinstance(leaf, Value) and leaf.bank in WIDE_BANKS)
        return [
            Held(leaf, half) for leaf in wide for half in range(self.pieces_per_leaf(leaf.bank))
        ]

    def is_sum(self, pieces: Pieces) -> bool:
        return all(_is_in(piece, ACCUMULATOR_BANK) for piece in pieces)

    def _moved(self, leaves: Sequence[Operand], bank: str) -> list[Value]:
        """512 bits, from the other bank."""
        return self.b.apply(self.rules["move"], leaves, [bank] * (2 // self.pieces_per_leaf(bank)))

    def _vector_leaves(self, pair: Pieces) -> list[Operand]:
        leaves: list[Operand] = []
        for side, piece in enumerate(pair):
            if piece is None:
                leaves.append(Undefined(VECTOR_BANK))
            elif isinstance(piece, Repeated):
                leaves.append(self.emit(f"broadcast.{piece.bits}", list(piece.words))[side])
            elif piece.leaf.bank == VECTOR_BANK:
                leaves.append(piece.leaf)
            elif self.pieces_per_leaf(ACCUMULATOR_BANK) == 2:
                leaves.append(self._moved([piece.leaf], VECTOR_BANK)[piece.half])
            else:
                sums = [each if _is_in(each, ACCUMULATOR_BANK) else None for each in pair]
                leaves.append(self._moved(self._accumulator_leaves(sums), VECTOR_BANK)[side])
        return leaves

    def _accumulator_leaves(self, pair: Pieces) -> list[Operand]:
        per_leaf, leaves = self.pieces_per_leaf(ACCUMULATOR_BANK), list[Operand]()
        for part in chunks(pair, per_leaf):
            leaf = next((piece.leaf for piece in part if isinstance(piece, Held)), None)
            own = (
                self.pieces([leaf]) if leaf and leaf.bank == ACCUMULATOR_BANK else [None] * per_leaf
            )
            if any(piece not in (None, held) for piece, held in zip(part, own, strict=True)):
                return list(self._moved(self._vector_leaves(pair), ACCUMULATOR_BANK))
            leaves.append(leaf or Undefined(ACCUMULATOR_BANK))
        return leaves

    def leaves(self, pieces: Pieces, bank: str) -> list[Operand]:
        count = -(-len(pieces) // self.pieces_per_leaf(bank))
        if bank == VECTOR_BANK:
            return [leaf for pair in chunks(pieces) for leaf in self._vector_leaves(pair)][:count]
        if ZEROS in pieces and set(pieces) <= {ZEROS, None}:
            sizes = sorted(int(key[6:]) for key in self.rules if key.startswith("clear."))
            bits = next((n for n in sizes if n >= 8 * PIECE_BYTES * len(pieces)), sizes[-1])
            return [*(self.emit(f"clear.{bits}") * count)[:count]]
        return [leaf for pair in chunks(pieces) for leaf in self._accumulator_leaves(pair)][:count]

    def emit(self, key: str, *inputs: Input, reads_modes: bool = False) -> list[Value]:
        """A vector that is shorter than its operand fills the low end. Returns the leaves."""
        rule, rest = self.rules[key], list(inputs)
        args: list[Operand] = []
        banks: list[str] = []
        for operand in self.core.isa.forms[rule.form].operands:
            shapes = self._file.shapes(operand.registers).values() if operand.registers else ()
            own = next(([bank for bank, _ in shape.layout] for shape in shapes), [""])
            if operand.registers and operand.read is None:
                banks += own
            elif rest:
                args += self.filled(own, rest.pop(0))
        args += [word for each in rest for word in self.filled([""], each)]
        return self.b.apply(rule, args, banks, reads_modes)

    def filled(self, banks: Sequence[str], given: Input) -> list[Operand]:
        if not isinstance(given, list):
            return [given]
        pieces = [each for each in given if each is None or isinstance(each, Held | Repeated)]
        words = [each for each in given if not (each is None or isinstance(each, Held | Repeated))]
        if banks[0] not in WIDE_BANKS:
            return words[: len(banks)]
        count = banks.count(banks[0]) * self.pieces_per_leaf(banks[0])
        return self.leaves(padded(pieces, count), banks[0]) + words

    def vector(self, key: str, *inputs: Input, reads_modes: bool = False) -> list[Piece]:
        return self.pieces(self.emit(key, *inputs, reads_modes=reads_modes))

    def each(self, key: str, *vectors: Pieces) -> list[Piece]:
        """A lane-wise operation on vectors of any one length."""
        registers = zip(*map(chunks, vectors), strict=True)
        return [p for parts in registers for p in self.vector(key, *parts)][: len(vectors[0])]

    def test(self, key: str, bits: int, *vectors: Pieces) -> list[Operand]:
        """A lane-wise comparison. Returns the words of its mask."""
        lanes, registers = REGISTER_BITS // bits, zip(*map(chunks, vectors), strict=True)
        masks: list[list[Operand]] = [[*self.emit(key, *parts)] for parts in registers]
        return integers.Packer().pack(self.b, masks, lanes)

    def select(
        self, bits: int, mask: Sequence[Operand], chosen: Pieces, other: Pieces
    ) -> list[Piece]:
        registers = list(zip(chunks(other), chunks(chosen), strict=True))
        lanes = REGISTER_BITS // bits
        words = [*mask, *[0] * integers.word_count(lanes)]
        if lanes < 32:
            masks = [
                [self.b.right(words[n * lanes // 32], n * lanes % 32)]
                for n in range(len(registers))
            ]
        else:
            masks = integers.Packer().unpack(self.b, words, lanes, len(registers))
        found = (
            self.vector(f"sel.{bits}", *pair, m) for pair, m in zip(registers, masks, strict=True)
        )
        return [piece for register in found for piece in register][: len(chosen)]
