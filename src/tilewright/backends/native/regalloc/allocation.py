"""Register allocation: what finds no register is spilled, until all the rest do."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping
from functools import cache

from tilewright.backends.native.code import Function, Operand, Register, Value
from tilewright.backends.native.regalloc.colouring import Colouring, colouring_order, is_constrained
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.backends.native.regalloc.spilling import Spiller, constants_of
from tilewright.backends.native.regalloc.webs import Web
from tilewright.isa import CoreTarget

# Spilling a value of a loop that has its timetable costs that timetable.
_PINNED_PRICE = 1e30


class CrowdedError(Exception):
    pass


def _first(web: Web) -> Value:
    return next(iter(web.members.values()))


def _victims(graph: Graph, failures: Iterable[Web], prices: Mapping[Value, float]) -> list[Web]:
    """A word gives way itself, if it can. Else it is who is most in the way for its price.

    One victim's register will do for several webs, if those are not in each other's way.
    """

    @cache
    def price(web: Web) -> tuple[float, list[int]]:
        values = list(web.members.values())
        degree = sum(len(graph.interference[value]) + 1 for value in values)
        return sum(prices[value] for value in values) / degree, graph.positions[values[0]]

    heirs: dict[Web, list[Web]] = {}
    for failed in failures:
        first = _first(failed)
        is_barred = len(graph.barred[first]) >= len(graph.banks[first.bank])
        if failed in heirs or (
            prices[first] < math.inf and (is_barred or not is_constrained(graph, first))
        ):
            heirs.setdefault(failed, [])
            continue
        neighbours = {graph.webs[n] for v in failed.members.values() for n in graph.interference[v]}
        ranked = [
            web for web in sorted([failed, *neighbours], key=price) if price(web)[0] < math.inf
        ]
        if is_constrained(graph, first):  # Other words were coloured later, and are not in its way.
            ranked = [web for web in ranked if is_constrained(graph, _first(web))] or ranked
        assert ranked, "one op needs more registers than there are"
        free = [web for web in ranked if neighbours.isdisjoint(heirs.get(web, ()))]
        victim = next((web for web in free if heirs.get(web)), (free or ranked)[0])
        heirs.setdefault(victim, []).append(failed)
    return list(heirs)


def allocate(
    function: Function,
    core: CoreTarget,
    pinned: Mapping[Value, str] = {},
    unspillable: Container[Operand] = (),
) -> dict[Value, str]:
    """Adds the spill code that is needed, and returns a register for each value.

    The values of loops with timetables are `pinned`. If one cannot stay, the timetables go.
    If it comes to spilling one that is `unspillable`, this raises `CrowdedError`.
    """
    kept: set[Register] = {r for op in function.ops() if op.code == "enter" for r in op.results}
    while True:
        graph, constants = Graph(function, core), constants_of(function)
        prices = {
            value: math.inf if value in kept else cost / (4 if value in constants else 1)
            for value, cost in graph.cost.items()
        } | dict.fromkeys(pinned, _PINNED_PRICE)
        colouring = Colouring(graph, colouring_order(graph, prices), pinned)
        if not colouring.failed:
            return colouring.names
        victims = _victims(graph, colouring.failed, prices)
        spilled = [value for web in victims for value in web.members.values()]
        if any(value in unspillable for value in spilled):
            raise CrowdedError
        if pinned.keys().isdisjoint(spilled):
            kept |= Spiller(function, graph, spilled).temporaries
        else:
            pinned = {}
            for block in function.blocks:
                block.timetable = None
