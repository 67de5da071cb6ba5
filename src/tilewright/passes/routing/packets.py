"""Setting a switch for the packets that cross it: arbiters for its outputs, rules for its inputs.

An output listens to one arbiter, and to any of that arbiter's four select values. So outputs that
ever get the same packet share an arbiter, and each set of outputs is one select value. An input has
four rules, each a mask and a value that lead to a select value; the first that matches wins.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.passes.routing.search import Routes
from tilewright.target import Port, Tile
from tilewright.target.ports import MAX_PACKET_ID, PACKET_ARBITERS, PACKET_MSELS, PACKET_SLOTS

Outputs = frozenset[Port]


class Select(NamedTuple):
    arbiter: int
    msel: int


class Rule(NamedTuple):
    mask: int
    value: int
    select: Select
    priority: bool = False


@dataclass
class Traffic:
    """For each input of one switch, where each packet id must go."""

    outputs: dict[Port, dict[int, Outputs]] = field(default_factory=lambda: defaultdict(dict))
    priority: set[tuple[Port, int]] = field(default_factory=set)


@dataclass
class Settings:
    selects: dict[Outputs, Select]
    rules: dict[Port, list[Rule]]

    def masters(self) -> dict[Port, list[Select]]:
        masters = defaultdict(list)
        for outputs, select in self.selects.items():
            for port in outputs:
                masters[port].append(select)
        return dict(sorted(masters.items()))


class Overfull(Exception):
    """The packets of these inputs are more than the switch can sort."""

    def __init__(self, inputs: list[Port], reason: str) -> None:
        super().__init__(reason)
        self.inputs, self.reason = inputs, reason


def traffic_of(routes: Routes) -> dict[Tile, Traffic]:
    traffic: dict[Tile, Traffic] = defaultdict(Traffic)
    for net, hops in routes.items():
        if net.packet_id is not None:
            for tile, source, dest in hops:
                by_id = traffic[tile].outputs[source]
                by_id[net.packet_id] = by_id.get(net.packet_id, frozenset()) | {dest}
                if net.priority:
                    traffic[tile].priority.add((source, net.packet_id))
    return traffic


def set_switch(traffic: Traffic, taken_arbiters: frozenset[int] = frozenset()) -> Settings:
    selects = _choose_selects(traffic, taken_arbiters)
    rules = {}
    for source, by_id in traffic.outputs.items():
        wanted = {packet_id: selects[outputs] for packet_id, outputs in by_id.items()}
        urgent = {packet_id for port, packet_id in traffic.priority if port == source}
        rules[source] = list(_rules(wanted, urgent))
        if len(rules[source]) > PACKET_SLOTS:
            reason = (
                f"the packet ids {sorted(by_id)} that arrive at {source} need "
                f"{len(rules[source])} rules, and an input has {PACKET_SLOTS}"
            )
            raise Overfull([source], reason)
    return Settings(selects, rules)


def _choose_selects(traffic: Traffic, taken_arbiters: frozenset[int]) -> dict[Outputs, Select]:
    """Spreads groups over the arbiters, since the packets of one arbiter wait for each other."""
    urgent = {traffic.outputs[port][packet_id] for port, packet_id in traffic.priority}
    wanted = dict.fromkeys(o for by_id in traffic.outputs.values() for o in by_id.values())
    groups: list[list[Outputs]] = []
    for outputs in sorted(wanted, key=lambda o: (o not in urgent, sorted(o))):
        touching = [group for group in groups if any(outputs & other for other in group)]
        groups = [group for group in groups if group not in touching]
        groups.append([*(other for group in touching for other in group), outputs])
    used = {arbiter: 0 for arbiter in range(PACKET_ARBITERS) if arbiter not in taken_arbiters}
    selects = {}
    for group in sorted(groups, key=lambda g: (urgent.isdisjoint(g), -len(g), sorted(g[0]))):
        order = used if urgent.isdisjoint(group) else reversed(used)
        arbiter = min(order, key=used.__getitem__, default=None)
        if arbiter is None or used[arbiter] + len(group) > PACKET_MSELS:
            inputs = [p for p, by_id in traffic.outputs.items() if set(by_id.values()) & set(group)]
            reason = (
                f"its packets need more than its {PACKET_ARBITERS} arbiters, "
                f"with {PACKET_MSELS} select values each"
            )
            raise Overfull(inputs, reason)
        for outputs in group:
            selects[outputs] = Select(arbiter, used[arbiter])
            used[arbiter] += 1
    return selects


def _tightest(ids: list[int]) -> tuple[int, int]:
    """The mask and value that match these ids and as few others as can be."""
    mask = MAX_PACKET_ID
    for packet_id in ids:
        mask &= ~(packet_id ^ ids[0])
    return mask, ids[0] & mask


def _rules(wanted: dict[int, Select], urgent: set[int]) -> Iterator[Rule]:
    """Takes the rule that settles most ids and misleads none that is left, until none is."""
    left = dict(sorted(wanted.items()))
    while left:
        first = [packet_id for packet_id in left if packet_id in urgent]
        best: list[int] = []
        for seed in first or left:
            for mask in range(MAX_PACKET_ID + 1):
                matched = [other for other in left if not (other ^ seed) & mask]
                alike = all(left[n] == left[seed] and (n in urgent) == bool(first) for n in matched)
                if alike and len(matched) > len(best):
                    best = matched
        yield Rule(*_tightest(best), left[best[0]], bool(first))
        left = {packet_id: select for packet_id, select in left.items() if packet_id not in best}
