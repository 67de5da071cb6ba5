"""Shares a launch's pieces out among the cores. All here is plain data.

The cores that listen to one stream work in step. In a *turn* each does one piece, and those pieces
make the same accesses in the same order. A tile that all of them load is sent once; otherwise the
load is *dealt*, and its tiles follow each other. A core with nothing to do repeats a neighbour's
piece, and its stores are thrown away.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tilewright.frozen import frozen
from tilewright.target.timing import TimingModel
from tilewright.triton.layout import FIRST, SECOND, STORES, WORD

Turn = tuple[int, ...]  # A column's pieces, from the lowest row up.
Turns = tuple[tuple[Turn, ...], ...]  # For each column.

# A smaller array compiles sooner, so it is taken if it is this close to the best.
_NEARLY = 1.03
_DESCRIPTOR_WORDS = 8
TASKS_A_TOKEN = 3  # Of a queue of four, which leaves one to run while the controller refills it.


class Access(NamedTuple):
    """A load or store of the kernel."""

    channel: int
    flag: int  # A load's bit in `Schedule.dealt`.
    size: int  # Bytes, padded to packets.
    burst: int  # Bytes that lie together in host memory.
    cycles: int  # What a core computes for each execution.


class Piece(NamedTuple):
    steps: tuple[int, ...]  # The accesses that it executes, in order.
    tiles: Mapping[int, Hashable]  # For each load, what it brings in all its executions.


@frozen
class Schedule:
    turns: Turns
    across: bool  # The second channel runs along the rows of cores, not down the columns.
    dealt: int

    @property
    def columns(self) -> int:
        return len(self.turns)

    @property
    def rows(self) -> int:
        return len(self.turns[0][0])

    def lines(self, channel: int) -> Sequence[Sequence[Turn]]:
        """For each stream of a channel, the pieces that its cores do in each turn."""
        if channel != SECOND or not self.across:
            return self.turns
        rounds = list(zip(*self.turns, strict=True))
        return [[tuple(turn[row] for turn in each) for each in rounds] for row in range(self.rows)]

    def is_dealt(self, access: Access) -> bool:
        return access.channel == STORES or bool(self.dealt >> access.flag & 1)


class Planner:
    def __init__(self, pieces: Sequence[Piece], accesses: Sequence[Access], timing: TimingModel):
        self._pieces, self._accesses, self._timing = pieces, accesses, timing
        self._groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number, piece in enumerate(pieces):
            self._groups[piece.steps].append(number)
        self._kinds = {n: kind for kind, group in enumerate(self._groups.values()) for n in group}
        self._steps = list(self._groups)

    def best(self, most_columns: int, most_rows: int) -> Schedule:
        launch = self._timing.launch * self._timing.clock // 10**9
        costed = [(launch + self.cycles(s), s) for s in self.candidates(most_columns, most_rows)]
        least = min(cycles for cycles, _ in costed)
        good = [
            (s.rows * s.columns, cycles, s) for cycles, s in costed if cycles <= _NEARLY * least
        ]
        return min(good, key=lambda entry: entry[:2])[2]

    def candidates(self, most_columns: int, most_rows: int) -> Iterator[Schedule]:
        sides = ([2**n for n in range(most.bit_length())] for most in (most_columns, most_rows))
        for columns, rows in itertools.product(*sides):
            if columns * rows < 2 * len(self._pieces):
                yield self._with_flags(self._in_order(columns, rows), across=False)
                # A row's stream needs a shim of its own.
                if columns >= max(rows, 2) and (turns := self._in_panels(columns, rows)):
                    yield self._with_flags(turns, across=True)

    def _in_order(self, columns: int, rows: int) -> Turns:
        """Each column gets a stretch of the pieces, with about the same work."""
        groups = self._groups.values() if rows > 1 else [range(len(self._pieces))]
        turns = [_padded(group, at, rows) for group in groups for at in range(0, len(group), rows)]
        work = [1 + sum(self._accesses[step].cycles for step in steps) for steps in self._steps]
        done = [0, *itertools.accumulate(work[self._kinds[turn[0]]] for turn in turns)]
        shares: dict[int, list[Turn]] = defaultdict(list)
        for before, turn in zip(done, turns, strict=False):
            shares[before * columns // done[-1]].append(turn)
        return tuple(map(tuple, shares.values()))

    @functools.cached_property
    def _panels(self) -> list[list[list[int]]]:
        """Matrices of pieces, as lists of columns. Those in a column have the same main load on
        the first channel, and those in a row on the second, as the tiles of a product do."""
        panels: dict[Hashable, list[dict[Hashable, int]]] = defaultdict(list)
        for steps, group in self._groups.items():
            moved = Counter(
                {step: self._accesses[step].size * n for step, n in Counter(steps).items()}
            )
            main = {self._accesses[step].channel: step for step, _ in reversed(moved.most_common())}
            if FIRST not in main or SECOND not in main:
                return []
            columns: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
            seen: Counter[Hashable] = Counter()
            for number in group:
                down, along = (self._pieces[number].tiles[main[n]] for n in (FIRST, SECOND))
                seen[down, along] += 1
                columns[down][along, seen[down, along]] = number
            for column in columns.values():
                panels[steps, frozenset(column)].append(column)
        return [
            [[column[row] for row in panel[0]] for column in panel] for panel in panels.values()
        ]

    def _in_panels(self, columns: int, rows: int) -> Turns:
        corners = [
            (panel, left, top)
            for panel in self._panels
            for left in range(0, len(panel), columns)
            for top in range(0, len(panel[0]), rows)
        ]
        if not 0 < len(corners) * columns * rows < 2 * len(self._pieces):
            return ()
        return tuple(
            tuple(
                _padded(panel[min(left + n, len(panel) - 1)], top, rows)
                for panel, left, top in corners
            )
            for n in range(columns)
        )

    def _with_flags(self, turns: Turns, across: bool) -> Schedule:
        dealt, plain = 0, Schedule(turns, across, 0)
        for step, access in enumerate(self._accesses):
            lines = plain.lines(access.channel) if access.channel != STORES else ()
            wanted = (
                {self._pieces[n].tiles.get(step) for n in turn} for line in lines for turn in line
            )
            dealt |= any(len(tiles) > 1 for tiles in wanted) << access.flag
        return Schedule(turns, across, dealt)

    def cycles(self, schedule: Schedule) -> int:
        """The slowest of the cores, host memory and the controller, and the time at both ends."""
        costs = self._timing.costs
        task = costs.block + _DESCRIPTOR_WORDS * costs.block_word + costs.patch + costs.write
        token = costs.mask_write + costs.token + costs.wait
        counts = [Counter(self._kinds[turn[0]] for turn in column) for column in schedule.turns]
        each = {kind: self._turn(schedule, self._steps[kind]) for kind in set().union(*counts)}
        cores, memory, tasks = zip(
            *(
                [sum(n * each[kind][part] for kind, n in count.items()) for part in range(3)]
                for count in counts
            ),
            strict=True,
        )
        ends = schedule.columns * (4 * task + token) + costs.read_start
        controller = sum(tasks) * (task + token / TASKS_A_TOKEN)
        return int(ends + max(max(cores), sum(memory), controller))

    def _turn(self, schedule: Schedule, steps: Sequence[int]) -> tuple[float, float, float]:
        """For one column: its cycles, those of host memory, and how many tasks it needs."""
        computing, memory, tasks = 0, 0.0, 0.0
        streams: Counter[int] = Counter()
        latest = {self._accesses[step].channel: step for step in steps}
        for step in steps:
            access = self._accesses[step]
            is_across = schedule.across and access.channel == SECOND
            listeners = schedule.columns if is_across else schedule.rows
            size = access.size * (listeners if schedule.is_dealt(access) else 1)
            is_new = latest[access.channel] != step  # Or it joins the last one's descriptor.
            latest[access.channel] = step
            computing += access.cycles
            streams[access.channel] += size // WORD + is_new * self._timing.costs.read_start
            share = schedule.rows / listeners
            memory += share * size * self._timing.clock / self._timing.bandwidth(access.burst)
            tasks += share * is_new
        waiting = max(streams.values(), default=0)
        return max(computing, waiting) + min(computing, waiting) / 2, memory, tasks


def _padded(pieces: Sequence[int], start: int, count: int) -> Turn:
    return tuple(pieces[min(start + n, len(pieces) - 1)] for n in range(count))
