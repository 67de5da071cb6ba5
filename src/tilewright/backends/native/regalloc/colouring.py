"""Gives each web of values its registers, if its neighbours leave it any.

Where several would do, a web takes those that have rested longest. Most code is scheduled
afterwards, and only what uses different registers can overlap.
"""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from tilewright.backends.native.code import Register, Value, is_wide
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.backends.native.regalloc.webs import Web
from tilewright.backends.native.registers import register_file


def is_constrained(graph: Graph, value: Value) -> bool:
    return is_wide(value) or len(graph.webs[value].starts) < len(graph.banks[value.bank])


def hardest_first(graph: Graph, values: Iterable[Value]) -> list[Web]:
    """Equals stay in the order of the program, in which intervals colour best."""
    return sorted(dict.fromkeys(graph.webs[v] for v in values), key=lambda web: len(web.starts))


def colouring_order(graph: Graph, prices: Mapping[Value, float]) -> list[Web]:
    """Last come the words that are sure of a register, and before them the cheapest to spill."""
    spare = {
        value: len(graph.banks[value.bank])
        - len(graph.barred[value])
        - len(graph.interference[value])
        for value in graph.cost
        if not is_constrained(graph, value)
    }
    easy = [value for value, count in spare.items() if count > 0]
    cheapest = iter(sorted(spare, key=lambda v: prices[v] / (len(graph.interference[v]) + 1)))
    first = {value: index for index, value in enumerate(spare)}
    removed: dict[Value, None] = {}
    while len(removed) < len(spare):
        value = easy.pop() if easy else next(cheapest)
        if value not in removed:
            removed[value] = None
            neighbours = [each for each in graph.interference[value] if each in spare]
            for neighbour in neighbours:
                spare[neighbour] += 1
            freed = (r for r in neighbours if spare[r] == 1 and r not in removed)
            easy += sorted(freed, key=first.__getitem__)
    constrained = hardest_first(graph, (value for value in graph.cost if value not in spare))
    return constrained + [graph.webs[value] for value in reversed(removed)]


class Colouring:
    """It starts from the names that are `given`. `further` adds to the graph's interference, and
    `likes` has for some values another whose register they should take.
    """

    def __init__(
        self,
        graph: Graph,
        order: Iterable[Web],
        given: Mapping[Value, str] = {},
        further: Mapping[Value, set[Value]] = {},
        likes: Mapping[Value, Value] = {},
    ) -> None:
        self._graph, self._further = graph, further
        self._position = register_file(graph.core).position
        self._partners: dict[Register, list[Register]] = defaultdict(list)
        for target, source in [*(pair for pair, _ in graph.copies.most_common()), *likes.items()]:
            self._partners[target].append(source)
            self._partners[source].append(target)
        self._busy = {name: list(graph.positions.get(name, ())) for name in self._position}
        self._scarce = self._scarce_words()
        self.names: dict[Value, str] = {}
        self.failed: list[Web] = []
        self._take(given)
        for web in order:
            if self.names.keys().isdisjoint(web.members.values()):
                self._colour(web)

    def _scarce_words(self) -> set[str]:
        """Some operands take only a few registers, and a selection's condition only one."""
        graph, scarce = self._graph, {self._graph.core.patterns.select.register}
        for value in graph.cost:
            if not is_wide(value) and is_constrained(graph, value):
                web, distance = graph.webs.seat(value)
                row = graph.banks[value.bank]
                scarce.update(row[start + distance] for start in web.starts if len(web.starts) <= 8)
        return scarce

    def _take(self, names: Mapping[Value, str]) -> None:
        self.names.update(names)
        for value, name in names.items():
            for position in self._graph.positions[value]:
                bisect.insort(self._busy[name], position)

    def _colour(self, web: Web) -> None:
        if (start := self._choose(web)) is None:
            self.failed.append(web)
            return
        banks = self._graph.banks
        self._take({value: banks[bank][start + at] for (bank, at), value in web.members.items()})

    def _wishes(self, value: Value) -> list[str]:
        named = (self.names.get(p) if isinstance(p, Value) else p for p in self._partners[value])
        return [name for name in named if name]

    def _rest(self, name: str, value: Value) -> float:
        """How far from the value's life the register is last or next in use."""
        busy, own = self._busy[name], self._graph.positions[value]
        index = bisect.bisect(busy, own[0])
        before = own[0] - busy[index - 1] if index else math.inf
        return min(before, busy[index] - own[-1] if index < len(busy) else math.inf)

    def _free_starts(self, web: Web) -> set[int]:
        graph, free = self._graph, set(web.starts)
        for (_, at), value in web.members.items():
            neighbours = graph.interference[value].union(self._further.get(value, ()))
            taken = graph.barred[value].union(self.names[n] for n in neighbours if n in self.names)
            free -= {self._position[name] - at for name in taken if name in self._position}
        return free

    def _choose(self, web: Web) -> int | None:
        graph, free = self._graph, self._free_starts(web)
        for (_, at), value in web.members.items():
            for name in self._wishes(value):
                if self._position[name] - at in free:
                    return self._position[name] - at
        (bank, at), value = next(iter(web.members.items()))
        waiting = (
            n for n in graph.interference[value] if n in self._partners and n not in self.names
        )
        wanted = self._scarce.union(name for each in waiting for name in self._wishes(each))

        def merit(start: int) -> tuple[bool, bool, float]:
            name = graph.banks[bank][start + at]
            if self._further and is_wide(value):  # It has its schedule, so pack it tightly.
                return True, True, -start
            is_paid_for = name not in graph.core.convention.preserved or bool(self._busy[name])
            return is_paid_for, name not in wanted, self._rest(name, value)

        return max(sorted(free), key=merit, default=None)
