"""List scheduling of code that runs straight through, and may end in a jump.

Such a stretch starts with an empty pipeline and leaves one, so stretches can follow each other in
any order, and no hazard crosses a branch. Only a loop beside it may share some of its cycles.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Mapping, Sequence

from tilewright.backends.native.code import Op
from tilewright.backends.native.schedule import overlap
from tilewright.backends.native.schedule.modulo import Pipeline
from tilewright.backends.native.schedule.nodes import (
    Edge,
    Node,
    Reservations,
    Row,
    dependences,
    lock_delay,
    node_of,
)
from tilewright.isa import CoreTarget, Instruction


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
    def __init__(
        self,
        core: CoreTarget,
        nodes: list[Node],
        leads: Mapping[Op, int],
        after: Pipeline | None,
        into: Pipeline | None,
    ) -> None:
        self._core, self._nodes, self._after, self._into = core, nodes, after, into
        self._tails = [
            max(
                overlap.lead_into(core, into, node) if into else node.timing.reach,
                leads.get(node.op, 0),
                node.instruction.form.delay_slots + 1,
            )
            for node in nodes
        ]
        self._earliest = [
            max(lock_delay(core, node), overlap.earliest_after(core, after, node) if after else 0)
            for node in nodes
        ]
        edges = dependences(core, nodes)
        self.heights = _heights(self._tails, edges)
        self._following: list[list[Edge]] = [[] for _ in nodes]
        self._inputs = [0] * len(nodes)
        for edge in edges:
            self._following[edge.first].append(edge)
            self._inputs[edge.second] += 1

    def _reserved(self, end: int | None) -> Reservations:
        table = Reservations(self._core)
        issues = [*overlap.after_loop(self._after)] if self._after else []
        issues += overlap.into_loop(self._into, end) if self._into and end is not None else ()
        for cycle, instruction, node in issues:
            table.hold(node.choice(instruction.form.name), cycle)
        return table

    def place(
        self, count: int, jump_cycle: int | None = None, end: int | None = None
    ) -> tuple[list[Row], int]:
        """Places the first `count` nodes, the most urgent first, around a jump at a given cycle, or
        a prologue with a given end. Also returns the earliest cycle that they leave for the last.
        """
        nodes, table, waiting = self._nodes, self._reserved(end), list(self._inputs)
        rows = [list(row) for row in self._after.epilogue] if self._after else []

        def put(index: int, cycle: int) -> int:
            cycle, instruction = _earliest_fit(table, nodes[index], cycle)
            rows.extend([] for _ in range(cycle + self._tails[index] - len(rows)))
            rows[cycle].append((instruction, nodes[index].op))
            return cycle

        if jump_cycle is not None:
            put(count, jump_cycle)
        earliest = list(self._earliest)
        ready = sorted((-self.heights[i], i) for i in range(count) if not waiting[i])
        while ready:
            _, index = heapq.heappop(ready)
            cycle = put(index, earliest[index])
            for _, second, latency, _ in self._following[index]:
                earliest[second] = max(earliest[second], cycle + latency)
                waiting[second] -= 1
                if not waiting[second] and second < count:
                    heapq.heappush(ready, (-self.heights[second], second))
        return rows, earliest[-1] if nodes else 0


def _with_prologue(stretch: _Stretch, count: int, least: int, into: Pipeline) -> list[Row]:
    for end in itertools.count(least):
        rows, _ = stretch.place(count, end=end)
        if len(rows) <= end:
            break
    rows += [[] for _ in range(end - len(rows))]
    for row, more in zip(rows[end - len(into.prologue) :], into.prologue, strict=True):
        row += more
    return rows


def schedule(
    core: CoreTarget,
    ops: Sequence[Op],
    jump: Op | None = None,
    leads: Mapping[Op, int] = {},
    after: Pipeline | None = None,
    into: Pipeline | None = None,
) -> list[Row]:
    """`jump` comes as early as fills its delay slots. An op in `leads` is that far from the end.

    The rows start with the epilogue of the loop `after`, and end with the prologue of `into`.
    """
    nodes = [node_of(core, op) for op in ([*ops, jump] if jump else ops)]
    stretch = _Stretch(core, nodes, leads, after, into)
    rows, earliest = stretch.place(len(ops))
    if into:
        least = len(into.prologue) + (len(after.epilogue) if after else 0)
        return _with_prologue(stretch, len(ops), max(least, len(rows)), into)
    if jump is None:
        return rows
    span = core.isa.delay_slots + 1
    for cycle in itertools.count(max(earliest, len(rows) - span, 0)):
        rows, earliest = stretch.place(len(ops), cycle)
        if earliest <= cycle and len(rows) == cycle + span:
            break
    return rows
