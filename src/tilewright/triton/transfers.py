"""Schedules a launch's pieces, and plans the transfers to and from the cores."""

from __future__ import annotations

import itertools
import struct
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from tilewright.target.device import Device
from tilewright.target.kinds import TileKind
from tilewright.target.timing import timing_model
from tilewright.triton.costs import cycles_by_access
from tilewright.triton.descriptors import Transfer, Walk, in_packets, merged
from tilewright.triton.layout import FIRST, STORES, WORD
from tilewright.triton.pieces import Move, Pieces
from tilewright.triton.schedule import Access, Piece, Planner, Schedule, Turn
from tilewright.triton.ttir import Op

_ORDERS = struct.Struct("<5i2hiI8i")  # As in runtime/channel.h.
_MOST_ROWS = 4


class Stream(NamedTuple):
    channel: int
    line: int  # Its column of cores, or its row.


def _accesses(pieces: Pieces, device: Device) -> dict[Op, Access]:
    program, found = pieces.program, {}
    cycles = cycles_by_access(program.kernel, program.tiling)
    for site, _, walk in {
        move.site.op: move for moves in pieces.moves[::-1] for move in moves
    }.values():
        size, (count, stride) = sum(site.padded_sizes), walk[1][-1] if walk else (site.packet, 1)
        burst = min(WORD * (count if stride == 1 else 1), device.burst_lengths[-1])
        flag = program.flags.get(site.op, 0)
        found[site.op] = Access(site.channel, flag, size, burst, cycles[site.op])
    return found


def _piece(moves: Sequence[Move], numbers: dict[Op, int], known: dict[Hashable, int]) -> Piece:
    tiles: dict[int, list[Hashable]] = defaultdict(list)
    for site, corner, walk in moves:
        if site.channel != STORES:
            tiles[numbers[site.op]].append(walk or site.content(corner))
    steps = tuple(numbers[move.site.op] for move in moves)
    return Piece(steps, {n: known.setdefault(tuple(all_), len(known)) for n, all_ in tiles.items()})


def _runs(turns: Sequence[Turn]) -> Iterator[tuple[int, int, list[int]]]:
    """Stretches of turns in which each row's pieces rise evenly: start, length, and the steps."""
    steps = [[b - a for a, b in zip(*pair, strict=True)] for pair in itertools.pairwise(turns)]
    steps.append([0] * len(turns[0]))
    start = 0
    while start < len(turns):
        last = start
        while last + 1 < len(turns) and steps[last] == steps[start]:
            last += 1
        yield start, last + 1 - start, steps[start]
        start = last + 1


class Plan:
    """`orders` are what the host must put in the inputs, each before the kernel's scalars."""

    def __init__(self, pieces: Pieces, grid: Sequence[int], device: Device) -> None:
        self._pieces, self._grid = pieces, grid
        self._accesses = _accesses(pieces, device)
        numbers, known = {op: n for n, op in enumerate(self._accesses)}, dict[Hashable, int]()
        assert device.family is not None
        planner = Planner(
            [_piece(moves, numbers, known) for moves in pieces.moves],
            [*self._accesses.values()],
            timing_model(device.family),
        )
        rows = len([*device.tiles(TileKind.CORE)]) // device.columns
        self.schedule: Schedule = planner.best(device.columns, rows)
        self.orders: dict[int, bytes] = {}
        self._stored: set[int] = set()
        self.streams = {
            Stream(channel, line): merged([*self._transfers(channel, line, turns)], pieces.limits)
            for channel in pieces.program.layout.rings
            for line, turns in enumerate(self.schedule.lines(channel))
        }

    def _signs_off(self, turns: Sequence[Turn]) -> bool:
        """The host learns that a column has ended from its last store, so it must end in one."""
        last = self._pieces.moves[turns[-1][0]]
        return not last or last[-1].site.channel != STORES

    def _transfers(self, channel: int, line: int, turns: Sequence[Turn]) -> Iterator[Transfer]:
        orders = dict(self._orders(line, turns)) if channel == FIRST else {}
        for number, turn in enumerate(turns):
            if number in orders:
                yield Transfer(self._pieces.program.kernel.function, (number, -1), *orders[number])
            are_new = [self._claim(piece) for piece in turn] if channel == STORES else []
            for step, moves in enumerate(zip(*(self._pieces.moves[n] for n in turn), strict=True)):
                if (site := moves[0].site).channel == channel:
                    walks = (
                        self._stores(moves, are_new) if channel == STORES else self._loads(moves)
                    )
                    yield from (Transfer(site.op, (number, step), *walk) for walk in walks)
        if channel == STORES and self._signs_off(turns):
            program = self._pieces.program
            size = self.schedule.rows * program.layout.rings[STORES].packet
            walk = self._pieces.outputs.take(size) // WORD, ((size // WORD, 1),)
            yield Transfer(program.kernel.function, (len(turns), 0), *walk)

    def _claim(self, piece: int) -> bool:
        is_new = piece not in self._stored
        self._stored.add(piece)
        return is_new

    def _orders(self, column: int, turns: Sequence[Turn]) -> Iterator[tuple[int, Walk]]:
        schedule, size = self.schedule, self._pieces.program.orders_bytes
        place = (schedule.columns, column) if schedule.across else (0, 0)
        unused = [0] * (_MOST_ROWS - schedule.rows)
        for start, count, steps in _runs(turns):
            at = self._pieces.inputs.take(size)
            signs_off = start + count == len(turns) and self._signs_off(turns)
            shared = (count, *self._grid, schedule.rows, *place, signs_off, schedule.dealt)
            firsts = (self._pieces.first + piece for piece in turns[start])
            self.orders[at] = _ORDERS.pack(*shared, *firsts, *unused, *steps, *unused)
            yield start, (at // WORD, ((size // WORD, 1),))

    def _loads(self, moves: Sequence[Move]) -> Iterator[Walk]:
        is_dealt = self.schedule.is_dealt(self._accesses[moves[0].site.op])
        for site, corner, walk in moves if is_dealt else moves[:1]:
            yield from [walk] if walk else site.staged(corner)

    def _stores(self, moves: Sequence[Move], are_new: Sequence[bool]) -> Iterator[Walk]:
        """The memory tile takes a packet from each core in turn."""
        packets = []
        for (site, corner, walk), is_new in zip(moves, are_new, strict=True):
            walks = site.discarded() if not is_new else [walk] if walk else site.staged(corner)
            if len(moves) > 1:
                walks = [part for whole in walks for part in in_packets(whole, site.packet // WORD)]
            packets.append(walks)
        for together in zip(*packets, strict=True):
            yield from together
