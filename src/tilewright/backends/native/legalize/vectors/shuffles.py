"""Finds the permuter's instructions for any rearrangement of bytes.

For each register of the result it looks for one instruction, then for two in a row. Failing that
it takes the one that puts most bytes right, and selects the rest from others.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tilewright.backends.native.legalize import integers
from tilewright.backends.native.legalize.vectors.unit import Unit
from tilewright.backends.native.legalize.vectors.values import (
    PIECE_BYTES,
    REGISTER_BYTES,
    Piece,
    Pieces,
    Repeated,
    chunks,
)
from tilewright.isa import CoreTarget
from tilewright.isa.builtins import builtins_of
from tilewright.isa.shuffles import SHUFFLES, shuffle_sources

#: Stands for a byte that may be anything.
ANY = -1
# A broadcast and a shuffle in one. With this mode it makes a column of a matrix into a factor.
_SPREAD, _SPREAD_MODE = "broadcast_lane_shuffled.64", "T16_8x4"
_Bytes = NDArray[np.int64]
_Step = tuple[str, int]


@cache
def _steps(core: CoreTarget) -> tuple[list[_Step], _Bytes]:
    """Each rule with its number, and which bytes of two registers it gives."""
    every = np.arange(REGISTER_BYTES)
    found: dict[_Step, Sequence[int] | _Bytes] = {("shift", 0): every}
    modes = SHUFFLES[: builtins_of(core.name).shuffle_modes]
    found |= {("shuffle", mode): shuffle_sources(name) for mode, name in enumerate(modes)}
    found |= {("shift", by): every + by for by in range(1, REGISTER_BYTES)}
    for size in (1, 2, 4, 8, 16):
        if (key := f"broadcast_lane.{8 * size}") in core.patterns.rules:
            found |= {(key, n): every % size + n * size for n in range(REGISTER_BYTES // size)}
    return list(found), np.array(list(found.values()))


@cache
def _spreads(core: CoreTarget) -> _Bytes:
    """For each 64-bit lane, the bytes that come of repeating each of its half-words eight times."""
    every = np.array(shuffle_sources(_SPREAD_MODE)) % 8
    has_rule = _SPREAD in core.patterns.rules
    return np.array(np.arange(0, REGISTER_BYTES * has_rule, 8)[:, None] + every)


def _chain(firsts: _Bytes, seconds: _Bytes, wanted: _Bytes) -> tuple[int, int] | None:
    """The first row of `firsts` from which a row of `seconds` picks the wanted bytes, and that."""
    places = np.flatnonzero(wanted != ANY)
    ones, twos = np.nonzero(firsts[:, seconds[:, places[-1]]] == wanted[places[-1]])
    for some in (places[::7], places):
        fits = (firsts[ones[:, None], seconds[:, some][twos]] == wanted[some]).all(axis=1)
        ones, twos = ones[fits], twos[fits]
    return (int(ones[0]), int(twos[0])) if len(ones) else None


class _Shuffler:
    """Bytes go by numbers, which are equal for those that are known to be."""

    def __init__(self, unit: Unit, pieces: Pieces) -> None:
        self._unit = unit
        self._steps, self._table = _steps(unit.core)
        self._pieces = list(dict.fromkeys(filter(None, pieces)))
        self._registers = chunks(pieces)
        self.numbers = self._numbers(pieces)

    def _numbers(self, pieces: Pieces) -> _Bytes:
        def of(piece: Piece) -> _Bytes:
            if piece is None:
                return np.full(PIECE_BYTES, ANY)
            period = piece.bits // 8 if isinstance(piece, Repeated) else PIECE_BYTES
            period = 1 if isinstance(piece, Repeated) and piece.words in ((0,), (-1,)) else period
            return self._pieces.index(piece) * PIECE_BYTES + np.arange(PIECE_BYTES) % period

        return np.concatenate([of(piece) for piece in pieces])

    def _apply(self, step: int, a: list[Piece], b: list[Piece]) -> list[Piece]:
        key, number = self._steps[step]
        if step == 0:
            return a
        return self._unit.vector(key, *([a] if key.startswith("broadcast") else [a, b]), number)

    def _sources(self, wanted: _Bytes) -> list[list[Piece]]:
        """Registers that hold the bytes, with nothing in a half that is not needed."""
        needed = {self._pieces[n] for n in set((wanted[wanted != ANY] // PIECE_BYTES).tolist())}
        sources = []
        for register in self._registers:
            if not needed.isdisjoint(register):
                sources.append([piece if piece in needed else None for piece in register])
                needed -= set(register)
        return sources

    def _in_place(self, wanted: _Bytes) -> list[Piece] | None:
        """If each half is a piece as it is."""
        halves: list[Piece] = []
        for half in wanted.reshape(2, PIECE_BYTES):
            piece = self._pieces[half.max() // PIECE_BYTES] if half.max() != ANY else None
            if not ((half == ANY) | (half == self._numbers([piece]))).all():
                return None
            halves.append(piece)
        return halves

    def register(self, wanted: _Bytes) -> list[Piece]:
        if (halves := self._in_place(wanted)) is not None:
            return halves
        pairs = list(product(self._sources(wanted), repeat=2))
        given = np.array([self._numbers([*a, *b])[self._table] for a, b in pairs])
        right = (given == wanted) | (wanted == ANY)
        pair, step = np.unravel_index(right.sum(axis=2).argmax(), right.shape[:2])
        if not right[pair, step].all() and len(pairs) <= 4:
            for (a, b), first in zip(pairs, given, strict=True):
                if found := _chain(first, _spreads(self._unit.core), wanted):
                    mode = SHUFFLES.index(_SPREAD_MODE)
                    return self._unit.vector(_SPREAD, self._apply(found[0], a, b), found[1], mode)
                if found := _chain(first, self._table % REGISTER_BYTES, wanted):
                    one, two = found
                    between = self._apply(one, a, b)
                    return self._apply(two, between, between)
        most = self._apply(int(step), *pairs[pair])
        if right[pair, step].all():
            return most
        rest = self.register(np.where(right[pair, step], ANY, wanted))
        return self._merged(most, rest, ~right[pair, step])

    def _merged(self, most: Pieces, rest: Pieces, from_rest: NDArray[np.bool_]) -> list[Piece]:
        size = next(n for n in (4, 2, 1) if (from_rest[::n].repeat(n) == from_rest).all())
        mask = sum(1 << lane for lane, bit in enumerate(from_rest[::size].tolist()) if bit)
        return self._unit.select(
            8 * size, integers.constant(mask, REGISTER_BYTES // size), rest, most
        )


def shuffle(unit: Unit, pieces: Pieces, lanes: Sequence[int], lane_bytes: int) -> list[Piece]:
    """The vector whose lanes are these of `pieces`, or `ANY`."""
    shuffler, chosen = _Shuffler(unit, pieces), np.array(lanes)[:, None]
    places = np.where(chosen == ANY, ANY, chosen * lane_bytes + np.arange(lane_bytes)).ravel()
    wanted = np.where(places == ANY, ANY, shuffler.numbers[places])
    wanted = np.concatenate([wanted, np.full(-len(wanted) % REGISTER_BYTES, ANY)])
    found = [p for part in wanted.reshape(-1, REGISTER_BYTES) for p in shuffler.register(part)]
    return found[: -(-len(places) // PIECE_BYTES)]
