"""Laying streams through the switches by negotiated congestion, as the PathFinder method does.

Every net takes its cheapest tree, even through ports that others use. Ports that are fought over
then grow dearer, and the nets on them are laid again, until no two conflict.

A circuit owns its output ports. Packet nets may share one, but not two with the same id, which
no later switch could tell apart.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.frozen import frozen
from tilewright.target import Device, Port, Tile
from tilewright.target.kinds import SIDES
from tilewright.target.ports import is_wired

_MOST_ROUNDS = 200
_STRANGERS_COST = 4.0  # Unrelated packets on one wire can block each other, so prefer a detour.


class Pin(NamedTuple):
    """An input or an output of a tile's switch."""

    tile: Tile
    port: Port

    def __str__(self) -> str:
        return f"{self.port} of tile {self.tile}"


class Hop(NamedTuple):
    tile: Tile
    source: Port
    dest: Port


@frozen
class Net:
    """A stream. It has one source, or one destination."""

    sources: tuple[Pin, ...]
    dests: tuple[Pin, ...]
    packet_id: int | None = None
    priority: bool = False


@dataclass
class Reserved:
    """The outputs that the design has set by hand."""

    circuits: set[Pin] = field(default_factory=set)
    packets: set[Pin] = field(default_factory=set)


Routes = dict[Net, list[Hop]]
Overloaded = Callable[[Routes], Iterable[Pin]]


class Unroutable(Exception):
    def __init__(self, net: Net, reason: str) -> None:
        super().__init__(reason)
        self.net, self.reason = net, reason


def across(device: Device, pin: Pin) -> Pin | None:
    """The pin of the neighbouring switch at the other end of a pin's wire."""
    side, channel = pin.port
    neighbour = device.neighbour(pin.tile, side) if side in SIDES else None
    return None if neighbour is None else Pin(neighbour, Port(SIDES[side][2], channel))


def route(device: Device, nets: list[Net], reserved: Reserved, overloaded: Overloaded) -> Routes:
    """Each net's hops. `overloaded` names the outputs that feed more than a switch can sort."""
    router = _Router(device, nets, reserved)
    # Priority nets are laid alone and then kept, so that every design gives them the same routes.
    for group in ([net for net in nets if net.priority], [net for net in nets if not net.priority]):
        router.negotiate(group, overloaded)
    return {net: router.routes[net] for net in nets}


def _families(nets: list[Net]) -> dict[Net, int]:
    """Numbers packet nets so that those joined by common ends have the same number."""
    family = {net: number for number, net in enumerate(nets)}
    first_at: dict[tuple[bool, Pin], Net] = {}
    for net in nets:
        for end in [*((True, pin) for pin in net.sources), *((False, pin) for pin in net.dests)]:
            old, new = family[net], family[first_at.setdefault(end, net)]
            if old != new:
                family = {other: new if n == old else n for other, n in family.items()}
    return family


class _Router:
    def __init__(self, device: Device, nets: list[Net], reserved: Reserved) -> None:
        self.device, self.reserved = device, reserved
        self.family = _families([net for net in nets if net.packet_id is not None])
        self.routes: Routes = {}
        self.users: dict[Pin, list[Net]] = defaultdict(list)
        self.history: Counter[Pin] = Counter()
        self.pressure = 1.0
        self._exits: dict[Pin, list[tuple[Pin, Pin]]] = {}
        self._wires: dict[Tile, list[tuple[Pin, Pin]]] = {}

    def negotiate(self, nets: list[Net], overloaded: Overloaded) -> None:
        pending = nets
        contested: list[Pin] = []
        for _ in range(_MOST_ROUNDS):
            for net in pending:
                self._lay(net)
            contested = [
                pin for pin, users in self.users.items() if any(self._rivals(n, pin) for n in users)
            ]
            contested += overloaded(self.routes)
            involved = {net for pin in contested for net in self.users[pin]}
            if not (pending := [net for net in nets if net in involved]):
                return
            self.history.update(contested)
            self.pressure = min(self.pressure * 1.3, 1000)
        pin = max(contested, key=self.history.__getitem__)
        raise Unroutable(
            pending[-1], f"too many streams need to leave tile {pin.tile} by {pin.port.bundle}"
        )

    def _rivals(self, net: Net, pin: Pin) -> int:
        """How many other nets cannot share the output with `net`."""
        others = [other for other in self.users.get(pin, ()) if other is not net]
        if net.packet_id is None:
            return len(others)
        clashing = (None,) if pin in net.dests else (None, net.packet_id)
        return sum(other.packet_id in clashing for other in others)

    def _cost(self, net: Net, pin: Pin) -> float:
        # Ties go to the low channels, and for priority nets to the high ones, out of the way.
        cost = (
            1
            + self.history[pin]
            + (7 - pin.port.channel if net.priority else pin.port.channel) / 1000
        )
        users = self.users.get(pin)
        if not users:
            return cost + (0.01 if net.packet_id is not None else 0)
        if rivals := self._rivals(net, pin):
            return cost * (1 + self.pressure * rivals)
        strangers = any(self.family[other] != self.family[net] for other in users)
        return cost + _STRANGERS_COST * strangers + self.history[pin] * len(users)

    def exits(self, entry: Pin) -> list[tuple[Pin, Pin]]:
        """The outputs that an input can feed towards another switch, each with where it leads."""
        if entry not in self._exits:
            device, tile = self.device, entry.tile
            if tile not in self._wires:
                pins = (
                    Pin(tile, Port(s, n)) for s in SIDES for n in range(device.dest_count(tile, s))
                )
                ends = ((pin, across(device, pin)) for pin in pins)
                self._wires[tile] = [(pin, far) for pin, far in ends if far is not None]
            exists = 0 <= entry.port.channel < device.source_count(tile, entry.port.bundle)
            kind = device.kind(tile)
            self._exits[entry] = [
                (pin, far)
                for pin, far in self._wires[tile]
                if exists
                and pin not in self.reserved.circuits
                and pin not in self.reserved.packets
                and is_wired(device.arch, kind, entry.port, pin.port)
            ]
        return self._exits[entry]

    def _lay(self, net: Net) -> None:
        for hop in self.routes.pop(net, ()):
            if net in (users := self.users[Pin(hop.tile, hop.dest)]):
                users.remove(net)
        hops: list[Hop] = []
        for source in net.sources:
            joinable = {Pin(hop.tile, hop.source) for hop in hops}
            tree = [source]
            for dest in sorted(net.dests, key=lambda pin: _distance(source.tile, pin.tile)):
                path = self._cheapest(net, tree, dest, joinable)
                tree += [Pin(hop.tile, hop.source) for hop in path[1:]]
                hops += path
        self.routes[net] = hops
        for pin in dict.fromkeys(Pin(hop.tile, hop.dest) for hop in hops):
            self.users[pin].append(net)

    def _cheapest(self, net: Net, tree: list[Pin], dest: Pin, joinable: set[Pin]) -> list[Hop]:
        """A* from any input of `tree` to `dest`, or to an input that already leads there."""
        order = itertools.count()
        queue = [(float(_distance(pin.tile, dest.tile)), 0.0, next(order), pin) for pin in tree]
        heapq.heapify(queue)
        best = dict.fromkeys(tree, 0.0)
        came_by: dict[Pin, Hop] = {}
        while queue:
            _, negated, _, entry = heapq.heappop(queue)
            if -negated > best[entry]:
                continue
            arrived = entry.tile == dest.tile and self.device.can_connect(*entry, dest.port)
            if arrived or entry in joinable:
                path = [] if entry in joinable else [Hop(*entry, dest.port)]
                while entry in came_by:
                    path.append(hop := came_by[entry])
                    entry = Pin(hop.tile, hop.source)
                return path[::-1]
            for pin, far in self.exits(entry):
                cost = self._cost(net, pin) - negated
                if cost < best.get(far, float("inf")):
                    best[far], came_by[far] = cost, Hop(*entry, pin.port)
                    # A slight overestimate keeps the search on one of the many equal paths.
                    estimate = cost + 1.02 * _distance(far.tile, dest.tile)
                    heapq.heappush(queue, (estimate, -cost, next(order), far))
        raise Unroutable(net, f"no free wires lead from {tree[0]} to {dest}")


def _distance(a: Tile, b: Tile) -> int:
    return abs(a.column - b.column) + abs(a.row - b.row)
