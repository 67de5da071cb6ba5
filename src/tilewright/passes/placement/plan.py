"""Choosing a tile for each logical tile, by backtracking search.

Cores go first, each on the first free tile that keeps it beside the tiles that it must touch.
Memory tiles and shims then go to the column nearest to what they exchange data with. Several of
those may share a tile while its channels, descriptors and memory last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from tilewright.frozen import frozen
from tilewright.target import Device, Tile, TileKind

_MOST_STEPS = 20_000


@frozen
class Node:
    """A tile of the design; `column` and `row` are what the user has fixed."""

    kind: TileKind
    column: int | None = None
    row: int | None = None
    memory: int = 0
    descriptors: int = 0

    @property
    def is_fixed(self) -> bool:
        return self.column is not None and self.row is not None


class Stream(NamedTuple):
    """Data from one node to others. It takes a channel at each end that is in `dma_ends`."""

    source: int
    dests: tuple[int, ...]
    dma_ends: tuple[bool, bool] = (True, True)
    can_share_memory: bool = False


class Touch(NamedTuple):
    """`user` reads the memory of `other`, or else sends its cascade to it."""

    user: int
    other: int
    cascade: bool = False


@dataclass
class Problem:
    device: Device
    nodes: list[Node]
    streams: list[Stream] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)
    cores_per_column: int | None = None
    merge: bool = True


class Unplaceable(Exception):
    def __init__(self, node: int, reason: str) -> None:
        super().__init__(reason)
        self.node, self.reason = node, reason


def touches_hold(device: Device, touch: Touch, user: Tile, other: Tile) -> bool:
    if touch.cascade:
        return other in ((user.column + 1, user.row), (user.column, user.row - 1))
    return device.shares_memory(user, other)


def place(problem: Problem) -> list[Tile]:
    """A tile for each node. Raises `Unplaceable` for the node at which the search got stuck."""
    search = _Search(problem)
    nodes = problem.nodes
    for number, node in enumerate(nodes):
        if node.column is not None and node.row is not None:
            tile = Tile(node.column, node.row)
            if reason := search.fault(number, tile, strict=False):
                raise Unplaceable(number, reason)
            search.put(number, tile)
    free = [number for number, node in enumerate(nodes) if not node.is_fixed]
    free.sort(key=lambda number: nodes[number].column is None and nodes[number].row is None)
    search.solve(search.by_affinity([n for n in free if nodes[n].kind is TileKind.CORE]), True)
    for kind in (TileKind.MEMORY, TileKind.SHIM, TileKind.SHIM_PL):
        group = [number for number in free if nodes[number].kind is kind]
        group.sort(key=lambda n: (nodes[n].column is None, -sum(search.channels(n))))
        try:
            search.solve(group, True)
        except Unplaceable:
            search.solve(group, False)  # A full memory tile can still borrow from its neighbours.
    return [search.placed[number] for number in range(len(nodes))]


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.device, self.nodes = problem, problem.device, problem.nodes
        self.placed: dict[int, Tile] = {}
        self.occupants: dict[Tile, list[int]] = defaultdict(list)
        self.streams: dict[int, list[Stream]] = defaultdict(list)
        self.touches: dict[int, list[Touch]] = defaultdict(list)
        for stream in problem.streams:
            for end in {stream.source, *stream.dests}:
                self.streams[end].append(stream)
        for touch in problem.touches:
            for end in (touch.user, touch.other):
                self.touches[end].append(touch)

    def put(self, number: int, tile: Tile) -> None:
        self.placed[number] = tile
        self.occupants[tile].append(number)

    def lift(self, number: int) -> None:
        self.occupants[self.placed.pop(number)].remove(number)

    def peers(self, number: int) -> list[int]:
        """The nodes at the other ends of a node's streams."""
        ends = (s.dests if s.source == number else (s.source,) for s in self.streams[number])
        return [peer for group in ends for peer in group if peer != number]

    def _needs_dma(self, stream: Stream) -> bool:
        """Unplaced ends get the benefit of the doubt."""
        if not stream.can_share_memory:
            return True
        a, b = self.placed.get(stream.source), self.placed.get(stream.dests[0])
        if a is None or b is None:
            return False
        return not (self.device.shares_memory(a, b) or self.device.shares_memory(b, a))

    def channels(self, number: int) -> tuple[int, int]:
        """How many channels into and out of its memory a node needs."""
        streams = [stream for stream in self.streams[number] if self._needs_dma(stream)]
        inward = sum(s.dests.count(number) for s in streams if s.dma_ends[1])
        return inward, sum(s.source == number for s in streams if s.dma_ends[0])

    def _neighbours_wanted(self, number: int) -> list[int]:
        """The nodes that a node must, or may have to, be beside."""
        touched = [end for touch in self.touches[number] for end in (touch.user, touch.other)]
        streams, limit = self.streams[number], self.device.limits(TileKind.CORE).channels
        outward = sum(stream.source == number for stream in streams)
        if max(outward, len(streams) - outward) > limit:
            touched += [end for s in streams if s.can_share_memory for end in (s.source, *s.dests)]
        return touched

    def by_affinity(self, numbers: list[int]) -> list[int]:
        """Reorders nodes so that those which constrain each other are placed in a row."""
        related = defaultdict(list)
        for number in range(len(self.nodes)):
            for other in self._neighbours_wanted(number):
                related[number].append(other)
                related[other].append(number)
        wanted = set(numbers)
        order: dict[int, None] = {}
        for seed in [*self.placed, *numbers]:
            queue = [seed]
            for number in queue:
                if number not in order:
                    order[number] = None
                    queue += related[number]
        return [number for number in order if number in wanted]

    def fault(self, number: int, tile: Tile, *, strict: bool) -> str | None:
        """Why the node cannot be on `tile`, if it cannot."""
        node, others = self.nodes[number], self.occupants[tile]
        exclusive = node.kind is TileKind.CORE or not self.problem.merge
        if others and exclusive and not node.is_fixed:
            return "every tile that it could have is taken"
        self.put(number, tile)
        try:
            sharers = (s for s in self.streams[number] if s.can_share_memory)
            involved = {number, *(end for s in sharers for end in (s.source, *s.dests))}
            tiles = (self.placed[end] for end in involved if end in self.placed)
            overloads = (self._overload(where, strict and where == tile) for where in tiles)
            return self._broken_touch(number) or next(filter(None, overloads), None)
        finally:
            self.lift(number)

    def _broken_touch(self, number: int) -> str | None:
        for touch in self.touches[number]:
            user, other = self.placed.get(touch.user), self.placed.get(touch.other)
            if user and other and not touches_hold(self.device, touch, user, other):
                if touch.cascade:
                    return f"a cascade goes east or south, so not from {user} to {other}"
                return f"a core on {user} cannot reach the memory of {other}"
        return None

    def _overload(self, tile: Tile, strict: bool) -> str | None:
        limits, occupants = self.device.limits(tile), self.occupants[tile]
        needs = [self.channels(number) for number in occupants]
        for way, counts in zip(("into", "out of"), zip(*needs, strict=True), strict=True):
            if sum(counts) > limits.channels:
                return (
                    f"tile {tile} would need {sum(counts)} DMA channels {way} its memory, "
                    f"and has {limits.channels}"
                )
        if strict and self.device.kind(tile) is TileKind.MEMORY and len(occupants) > 1:
            nodes = [self.nodes[number] for number in occupants]
            if sum(node.memory for node in nodes) > limits.memory_size:
                return f"the memory of tile {tile} is full"
            if sum(node.descriptors for node in nodes) > limits.descriptors * 3 // 4:
                return f"tile {tile} is short of descriptors"
        return None

    def _centre(self, number: int) -> float:
        """The mean column of the nearest placed nodes along the node's streams."""
        seen, frontier = {number}, [number]
        while frontier:
            frontier = [peer for n in frontier for peer in self.peers(n) if peer not in seen]
            if columns := [self.placed[peer].column for peer in frontier if peer in self.placed]:
                return fmean(columns)
            seen.update(frontier)
        return 0

    def _candidates(self, number: int) -> list[Tile]:
        node = self.nodes[number]
        tiles = [
            tile
            for tile in self.device.tiles(node.kind)
            if node.column in (None, tile.column) and node.row in (None, tile.row)
        ]
        if node.kind is TileKind.CORE:
            per_column = self.problem.cores_per_column if node.row is None else None
            top = self.device.memory_rows + (per_column or self.device.rows)
            return [tile for tile in tiles if tile.row <= top]
        centre = self._centre(number)
        return sorted(tiles, key=lambda t: (abs(t.column - centre), len(self.occupants[t])))

    def solve(self, order: list[int], strict: bool) -> None:
        self._refuse_surplus(order)
        choices: list[Iterator[Tile]] = []
        deepest, stuck, depth = -1, Unplaceable(0, ""), 0
        for _ in range(_MOST_STEPS + len(order)):
            if depth == len(order):
                return
            number = order[depth]
            if depth == len(choices):
                choices.append(iter(self._candidates(number)))
            reasons = ["the device has no such tile"]
            for tile in choices[depth]:
                if (reason := self.fault(number, tile, strict=strict)) is None:
                    self.put(number, tile)
                    depth += 1
                    break
                reasons.append(reason)
            else:
                if depth > deepest:
                    deepest, stuck = depth, Unplaceable(number, reasons[-1])
                choices.pop()
                if not depth or self._hopeless(number):
                    break
                depth -= 1
                self.lift(order[depth])
        for number in order:
            if number in self.placed:
                self.lift(number)
        raise stuck

    def _hopeless(self, number: int) -> bool:
        """Whether the node needs more channels than any tile has, wherever the others are."""
        placed, self.placed = self.placed, {}
        needed = max(self.channels(number))
        self.placed = placed
        return needed > self.device.limits(self.nodes[number].kind).channels

    def _refuse_surplus(self, order: list[int]) -> None:
        """Counts first, since the search would try every arrangement of too many nodes."""
        if not order:
            return
        kind = self.nodes[order[0]].kind
        tiles = list(self.device.tiles(kind))
        everyone = [number for number, node in enumerate(self.nodes) if node.kind is kind]
        if kind is TileKind.CORE:
            room = sum(not self.occupants[tile] for tile in tiles)
            if len(order) > room:
                needed = len(tiles) - room + len(order)
                reason = f"the design needs {needed} cores, and {self.device.name} has {len(tiles)}"
                raise Unplaceable(order[room], reason)
            return
        room = len(tiles) * self.device.limits(kind).channels
        needs = zip(*map(self.channels, everyone), strict=True)
        for way, counts in zip(("into", "out of"), needs, strict=True):
            if sum(counts) > room and not any(map(self._hopeless, order)):
                memory = "the host's memory" if kind is TileKind.SHIM else "memory tiles"
                reason = (
                    f"the design needs {sum(counts)} DMA channels {way} {memory}, "
                    f"and {self.device.name} has {room}"
                )
                raise Unplaceable(order[-1], reason)
