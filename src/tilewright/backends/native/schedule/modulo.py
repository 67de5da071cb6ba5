"""Modulo scheduling: a loop starts an iteration before earlier ones are done.

`interval` is the initiation interval: the cycles from the start of one iteration to the next.

It runs on values or on allocated registers. The pipeline is exposed, so a register may be loaded
again while an earlier load is still under way, and the dependences say just how far that can go.
"""

from __future__ import annotations

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewright.backends.native.code import WORD_MASK, Block, Op, Timetable
from tilewright.backends.native.schedule.nodes import (
    Edge,
    Node,
    Reservations,
    Row,
    dependences,
    node_of,
)
from tilewright.frozen import frozen
from tilewright.isa import CoreTarget, Instruction

_MOST_OPS = 128
_MOST_VECTOR_OPS = 480
_MOST_STAGES = 16
_MOST_VECTOR_STAGES = 24
# A prologue and an epilogue together hold each op once for every stage but one.
_MOST_REPEATED_OPS = 160
_MOST_REPEATED_VECTOR_OPS = 300
_ATTEMPTS = 6
_MANY_OPS = 48
# With fewer iterations promised, a second loop for short counts costs less than few stages do.
_USEFUL_PROMISE = 8
_FAR = 1 << 20

Matrix = NDArray[np.int32]
Placement = list[tuple[int, Instruction]]


class Issue(NamedTuple):
    """`cycle` counts from the start of the op's iteration."""

    cycle: int
    instruction: Instruction
    node: Node


@frozen
class Pipeline:
    """For N iterations: the prologue, N - (stages - 1) times the kernel, and the epilogue."""

    kernel: list[Row]
    prologue: Sequence[Row] = ()
    epilogue: Sequence[Row] = ()
    stages: int = 1
    issues: Sequence[Issue] = ()

    @property
    def interval(self) -> int:
        return len(self.kernel)


def busiest(nodes: Sequence[Node]) -> tuple[str, int]:
    """The slots or the unit that an iteration needs longest, and for how many cycles."""
    slots = Counter(frozenset(each.slot for each in node.timing.choices) for node in nodes)
    loads = Counter(
        {
            " and ".join(sorted(some)): -(
                -sum(n for each, n in slots.items() if each <= some) // len(some)
            )
            for some in slots
        }
    )
    for _, timing in nodes:
        if len(timing.choices) == 1:
            held = {r[:2] for r in timing.choices[0].resources if r.exclusive}
            loads.update(unit for unit, _ in sorted(held))
    return max(loads.items(), key=lambda load: load[1])


def least_interval(nodes: Sequence[Node]) -> int:
    """None is shorter than what one slot or unit must serve, or than one op holds it."""
    spans = (
        max(r.stage for r in choice.resources if r.unit == own.unit) - own.stage + 1
        for node in nodes
        for choice in node.timing.choices
        for own in choice.resources
        if own.exclusive
    )
    return max([busiest(nodes)[1], *spans])


def distances(count: int, edges: Sequence[Edge], interval: int) -> Matrix | None:
    """The fewest cycles from each node to each, or None if a recurrence needs more time."""
    gaps = np.full((count, count), -_FAR, np.int32)
    for first, second, latency, iterations in edges:
        gaps[first, second] = max(gaps[first, second], latency - iterations * interval)
    for via in range(count):
        np.maximum(gaps, gaps[:, via, None] + gaps[via], out=gaps)
        if gaps.diagonal().max() > 0:
            return None
    return gaps


def _past_recurrences(count: int, edges: Sequence[Edge], intervals: range) -> int:
    """The first of the intervals that no recurrence rules out, or else their end."""

    def is_enough(interval: int) -> bool:
        return distances(count, edges, interval) is not None

    if is_enough(intervals.start):
        return intervals.start
    return intervals.start + bisect_left(intervals, True, key=is_enough)


def _place(
    core: CoreTarget, nodes: Sequence[Node], gaps: Matrix, interval: int, attempt: int
) -> Placement | None:
    """Places the node with the least freedom first. Later attempts shuffle their choices."""
    table, chance = Reservations(core, interval), random.Random(attempt)
    early, late = np.maximum(gaps.max(axis=0), 0), np.full(len(nodes), _FAR)
    placed: dict[int, tuple[int, Instruction]] = {}
    left = sorted(range(len(nodes)), key=lambda i: early[i] + attempt * chance.random())
    while left:
        freedom = np.minimum(late - early, 2 * interval).tolist()
        left.remove(index := min(left, key=freedom.__getitem__))
        cycles = list(range(early[index], min(late[index] + 1, early[index] + interval)))
        if attempt > 1 and chance.random() < 0.3:
            chance.shuffle(cycles)
        for cycle in cycles:
            if instruction := table.take(nodes[index], cycle):
                placed[index] = cycle, instruction
                break
        else:
            return None
        early, late = (
            np.maximum(early, cycle + gaps[index]),
            np.minimum(late, cycle - gaps[:, index]),
        )
    return [placed[index] for index in range(len(nodes))]


def _place_backwards(
    core: CoreTarget,
    nodes: Sequence[Node],
    gaps: Matrix,
    interval: int,
    attempt: int,
    *,
    edges: Sequence[Edge],
) -> Placement | None:
    """Places each node as late as its readers let it, so that values wait little in registers."""
    table, chance = Reservations(core, interval), random.Random(attempt)
    early, late = np.full(len(nodes), -_FAR), np.full(len(nodes), _FAR)
    # What nothing waits for lies as far from the start as its own inputs put it.
    natural = np.maximum(np.triu(gaps, 1).max(axis=0), 0)
    placed: dict[int, tuple[int, Instruction]] = {}
    waiting: list[set[int]] = [set() for _ in nodes]
    for edge in (each for each in edges if not each.iterations and each.latency > 0):
        waiting[edge.first].add(edge.second)
    order = list(range(len(nodes)))
    if attempt % 2:
        order.sort(key=lambda i: natural[i] + (attempt - 1) * chance.random())
    for index in reversed(order):
        is_free = placed.keys().isdisjoint(waiting[index])
        best = max(early[index], min(late[index], natural[index])) if is_free else late[index]
        cycles = [*range(best, max(early[index] - 1, best - interval), -1)]
        cycles += range(best + 1, min(late[index] + 1, best + interval))
        if attempt > 1 and chance.random() < 2 / len(nodes):
            cycles = cycles[1:] + cycles[:1]
        for cycle in cycles:
            if instruction := table.take(nodes[index], cycle):
                placed[index] = cycle, instruction
                break
        else:
            return None
        early = np.maximum(early, cycle + gaps[index])
        late = np.minimum(late, cycle - gaps[:, index])
    return [placed[index] for index in range(len(nodes))]


def _unfold(core: CoreTarget, nodes: Sequence[Node], placed: Placement, interval: int) -> Pipeline:
    """Chips have lost part-word stores only in a loop's last bundle, so the kernel turns away."""
    start = min(cycle for cycle, _ in placed)
    stores = [cycle for cycle, instruction in placed if "partword" in instruction.form.flags]
    while core.errata.loses_part_stores and any(
        (cycle - start + 1) % interval == 0 for cycle in stores
    ):
        start -= 1
    timed = [
        Issue(cycle - start, each, node) for (cycle, each), node in zip(placed, nodes, strict=True)
    ]
    stages = max(cycle for cycle, _, _ in timed) // interval + 1
    end = max(cycle + node.timing.reach for cycle, _, node in timed)

    def row(now: int, low: int, high: int) -> Row:
        due = (x for x in timed if (x[0] - now) % interval == 0 and low <= x[0] <= high)
        return [(instruction, node.op) for _, instruction, node in due]

    return Pipeline(
        [row(now, 0, end) for now in range(interval)],
        [row(now, 0, now) for now in range((stages - 1) * interval)],
        [row(now, now, end) for now in range(interval, end)],
        stages,
        timed,
    )


def most_stages(body: Block, enter: Op) -> int:
    """For program memory's sake, and no more than the loop is known to have iterations."""
    most, repeated = _MOST_STAGES, _MOST_REPEATED_OPS
    if body.has_vectors:
        most, repeated = _MOST_VECTOR_STAGES, _MOST_REPEATED_VECTOR_OPS
    most = min(most, max(1 + repeated // len(body.ops), 1 + body.has_vectors))
    if isinstance(iterations := enter.args[0], int):
        return min(most, iterations & WORD_MASK)
    return min(most, body.least_iterations) if body.least_iterations >= _USEFUL_PROMISE else most


def schedules(
    core: CoreTarget, ops: Sequence[Op], longest: int | None, most_stages: int
) -> Iterator[Pipeline]:
    """Those that are found, by rising initiation interval up to `longest`."""
    has_vectors = any(op.rule for op in ops)
    if not 0 < len(ops) <= (_MOST_VECTOR_OPS if has_vectors else _MOST_OPS):
        return
    nodes = [node_of(core, op) for op in ops]
    edges, interval = dependences(core, nodes, loops=True), least_interval(nodes)
    wanted_more = 0  # The intervals whose schedules the caller has turned down.
    longest = sum(node.timing.reach for node in nodes) if longest is None else longest
    interval = _past_recurrences(len(nodes), edges, range(interval, longest + 1))
    placers = [partial(_place_backwards, edges=edges)] * has_vectors + [partial(_place)]
    while interval <= longest:
        gaps = distances(len(nodes), edges, interval)
        was_offered = False
        tries = range(_ATTEMPTS if len(ops) < _MANY_OPS or not has_vectors else 2)
        for attempt, place in ((n, place) for n in tries for place in placers):
            placed = gaps is not None and place(core, nodes, gaps, interval, attempt)
            if placed and (found := _unfold(core, nodes, placed, interval)).stages <= most_stages:
                was_offered = True
                yield found
        wanted_more += was_offered
        interval += 1 + interval * max(1, wanted_more - 1) // (48 if has_vectors else 24)


def pipeline(
    core: CoreTarget, ops: Sequence[Op], longest: int, most_stages: int
) -> Pipeline | None:
    return next(schedules(core, ops, longest, most_stages), None)


def following(core: CoreTarget, ops: Sequence[Op], timetable: Timetable) -> Pipeline:
    """A schedule that was made before allocation, with the registers filled in."""
    nodes = [node_of(core, op) for op in ops]
    issues = ((timetable.issues[node.op], node) for node in nodes)
    placed = [(cycle, node.choice(form).instruction) for (cycle, form), node in issues]
    return _unfold(core, nodes, placed, timetable.interval)
