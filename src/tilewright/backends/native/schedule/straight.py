"""List scheduling of code that runs straight through, and may end in a jump.

Such a stretch starts with an empty pipeline and leaves one, so stretches can follow each other in
any order, and no hazard crosses a branch.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Mapping, Sequence

from tilewright.backends.native.code import Op
from tilewright.backends.native.schedule.nodes import (
    Edge,
    Node,
    Reservations,
    dependences,
    lock_delay,
    node_of,
)
from tilewright.isa import CoreTarget, Instruction

# What issues in one cycle, each instruction with its op.
Row = list[tuple[Instruction, Op]]


def _heights(tails: Sequence[int], edges: Sequence[Edge]) -> list[int]:
    """The fewest cycles from each node's issue to the end."""
    heights = list(tails)
    for first, second, latency, _ in sorted(edges, reverse=True):
        heights[first] = max(heights[first], latency + heights[second])
    return heights


def _earliest_fit(table: Reservations, node: Node, cycle: int) -> tuple[int, Instruction]:
    while (instruction := table.take(node, cycle)) is None:
        cycle += 1
    return cycle, instruction


class _Stretch:
    def __init__(self, core: CoreTarget, nodes: list[Node], leads: Mapping[Op, int]) -> None:
        self._core, self._nodes = core, nodes
        self._tails = [
            max(timing.reach, leads.get(op, 0), timing.choices[0].instruction.form.delay_slots + 1)
            for op, timing in nodes
        ]
        edges = dependences(core, nodes)
        self.heights = _heights(self._tails, edges)
        self._following: list[list[Edge]] = [[] for _ in nodes]
        self._inputs = [0] * len(nodes)
        for edge in edges:
            self._following[edge.first].append(edge)
            self._inputs[edge.second] += 1

    def place(self, count: int, jump_cycle: int | None = None) -> tuple[list[Row], int]:
        """Places the first `count` nodes, the most urgent first, around a jump at a given cycle.

        Also returns the earliest cycle that they leave for the last node.
        """
        nodes, table, waiting = self._nodes, Reservations(self._core), list(self._inputs)
        rows: list[Row] = []

        def put(index: int, cycle: int) -> int:
            cycle, instruction = _earliest_fit(table, nodes[index], cycle)
            rows.extend([] for _ in range(cycle + self._tails[index] - len(rows)))
            rows[cycle].append((instruction, nodes[index].op))
            return cycle

        if jump_cycle is not None:
            put(count, jump_cycle)
        earliest = [lock_delay(self._core, node) for node in nodes]
        ready = sorted((-self.heights[i], i) for i in range(count) if not waiting[i])
        while ready:
            _, index = heapq.heappop(ready)
            cycle = put(index, earliest[index])
            for _, second, latency, _ in self._following[index]:
                earliest[second] = max(earliest[second], cycle + latency)
                waiting[second] -= 1
                if not waiting[second] and second < count:
                    heapq.heappush(ready, (-self.heights[second], second))
        return rows, earliest[-1]


def schedule(
    core: CoreTarget, ops: Sequence[Op], jump: Op | None = None, leads: Mapping[Op, int] = {}
) -> list[Row]:
    """`jump` comes as early as fills its delay slots. An op in `leads` is that far from the end."""
    if not ops and not jump:
        return []
    stretch = _Stretch(core, [node_of(core, op) for op in ([*ops, jump] if jump else ops)], leads)
    rows, earliest = stretch.place(len(ops))
    if jump is None:
        return rows
    span = core.isa.delay_slots + 1
    for cycle in itertools.count(max(earliest, len(rows) - span, 0)):
        rows, earliest = stretch.place(len(ops), cycle)
        if earliest <= cycle and len(rows) == cycle + span:
            break
    return rows
