"""Register allocation: what finds no register is spilled, until all the rest do."""

from __future__ import annotations

import math
from collections.abc import Mapping

from tilewright.backends.native.code import Function, Register, Value
from tilewright.backends.native.regalloc.colouring import Colouring, colouring_order, is_constrained
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.backends.native.regalloc.spilling import Spiller, constants_of
from tilewright.backends.native.regalloc.webs import Web
from tilewright.isa import CoreTarget

# Spilling a value of a loop that has its timetable costs that timetable.
_PINNED_PRICE = 1e30


def _victim(graph: Graph, failed: Web, prices: Mapping[Value, float]) -> Web:
    """A word gives way itself, if it can. Else it is who is most in the way for its price."""

    def price(web: Web) -> tuple[float, list[int]]:
        values = list(web.members.values())
        degree = sum(len(graph.interference[value]) + 1 for value in values)
        return sum(prices[value] for value in values) / degree, graph.positions[values[0]]

    first = next(iter(failed.members.values()))
    is_barred = len(graph.barred[first]) >= len(graph.banks[first.bank])
    if prices[first] < math.inf and (is_barred or not is_constrained(graph, first)):
        return failed
    neighbours = {n for value in failed.members.values() for n in graph.interference[value]}
    victim = min([failed, *(graph.webs[each] for each in neighbours)], key=price)
    assert price(victim)[0] < math.inf, "one op needs more registers than there are"
    return victim


def allocate(
    function: Function, core: CoreTarget, pinned: Mapping[Value, str] = {}
) -> dict[Value, str]:
    """Adds the spill code that is needed, and returns a register for each value.

    The values of loops with timetables are `pinned`. If one cannot stay, the timetables go.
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
        victims = dict.fromkeys(_victim(graph, web, prices) for web in colouring.failed)
        spilled = [value for web in victims for value in web.members.values()]
        if pinned.keys().isdisjoint(spilled):
            kept |= Spiller(function, graph, spilled).temporaries
        else:
            pinned = {}
            for block in function.blocks:
                block.timetable = None
