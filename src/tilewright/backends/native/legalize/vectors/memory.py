"""Loads and stores of vectors. The hardware's own ignore the low bits of their address."""

from __future__ import annotations

from dataclasses import replace

from tilewright.backends.native.code import Memory, Operand, signed
from tilewright.backends.native.legalize.vectors.unit import Unit
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BYTES,
    REGISTER_BYTES,
    Held,
    Piece,
    Pieces,
)
from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK


def is_aligned(size: int, align: int) -> bool:
    return align >= min(size, PIECE_BYTES)


def _width(unit: Unit, size: int, align: int) -> int:
    widths = (REGISTER_BYTES, PIECE_BYTES, PIECE_BYTES // 2)
    return next(n for n in widths if n <= min(size, align) and f"load.vector.{n}" in unit.rules)


def _load_one(unit: Unit, address: Operand, memory: Memory) -> list[Piece]:
    rule, banks = (
        unit.rules[f"load.vector.{memory.size}"],
        [VECTOR_BANK] * -(-memory.size // PIECE_BYTES),
    )
    return unit.pieces(unit.b.access(rule, [address], banks, memory))


def load(unit: Unit, address: Operand, size: int, align: int, access: Memory) -> list[Piece]:
    b = unit.b
    if is_aligned(size, align):
        width = _width(unit, size, align)
        places = [b.offset(address, start) for start in range(0, size, width)]
        return [
            p
            for at in places
            for p in _load_one(unit, at, replace(access, size=width, writes=False))
        ]
    # The last load is at the last byte, so that it reaches no block without a wanted one.
    memory = replace(access, size=PIECE_BYTES, writes=False, slack=PIECE_BYTES)
    starts = [*range(0, size, PIECE_BYTES), size - 1]
    blocks = [_load_one(unit, b.offset(address, at), replace(memory))[0] for at in starts] + [
        None
    ] * 3
    by = b.both(address, PIECE_BYTES - 1)
    shifted = (
        unit.vector("shift", blocks[n : n + 2], [blocks[n + 2], None], by)
        for n in range(0, len(starts) - 1, 2)
    )
    return [piece for register in shifted for piece in register][: len(starts) - 1]


def _store_one(unit: Unit, address: Operand, pieces: Pieces, memory: Memory) -> None:
    """An accumulator goes from where it is, if a store can do that."""
    size = unit.core.convention.part_bytes[ACCUMULATOR_BANK]
    first, bank = pieces[0], VECTOR_BANK
    if isinstance(first, Held) and first.leaf.bank == ACCUMULATOR_BANK and memory.size == size:
        bank = ACCUMULATOR_BANK if list(pieces) == unit.pieces([first.leaf]) else bank
    rule = unit.rules[f"store.{bank}.{memory.size}"]
    unit.b.access(rule, [*unit.leaves(pieces, bank), address], [], memory)


def store(
    unit: Unit, address: Operand, pieces: Pieces, size: int, align: int, access: Memory
) -> None:
    b = unit.b
    if is_aligned(size, align):
        width = _width(unit, size, align)
        for start in range(0, size, width):
            part = pieces[start // PIECE_BYTES :][: -(-width // PIECE_BYTES)]
            if any(part):
                memory = replace(access, size=width, writes=True)
                _store_one(unit, b.offset(address, start), part, memory)
        return
    # A piece is merged into the two blocks that it lies in. They may be one: mind the order.
    by, length = b.both(address, PIECE_BYTES - 1), min(size, PIECE_BYTES)
    ones, rest = signed((1 << length) - 1), b.sub(PIECE_BYTES, by)
    masks = [b.left(ones, by), b.right(b.right(ones, 1), b.sub(rest, 1))]
    memory = replace(access, size=PIECE_BYTES, slack=PIECE_BYTES)
    for index, piece in enumerate(pieces):
        places = [b.offset(address, index * PIECE_BYTES + at) for at in (0, length - 1)]
        old = [_load_one(unit, at, replace(memory, writes=False))[0] for at in places]
        high: list[Piece] = [None, piece]
        moved = unit.vector("shift", high, high[:1], rest)
        merged = unit.select(8, masks, moved, old)
        for at, block in reversed(list(zip(places, merged, strict=True))):
            _store_one(unit, at, [block], replace(memory, writes=True))
