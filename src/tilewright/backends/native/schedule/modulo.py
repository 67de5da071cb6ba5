"""Modulo scheduling: a loop starts an iteration before earlier ones are done.

`interval` is the initiation interval: the cycles from the start of one iteration to the next.

It runs on allocated registers. The pipeline is exposed, so a register may be loaded again while
an earlier load is still under way, and the dependences say just how far that can go.
"""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tilewright.backends.native.code import Op
from tilewright.backends.native.schedule.nodes import Edge, Node, Reservations, dependences, node_of
from tilewright.backends.native.schedule.straight import Row
from tilewright.isa import CoreTarget, Instruction

_MOST_OPS = 128
_ATTEMPTS = 6
_FAR = 1 << 20

Matrix = NDArray[np.int64]
Placement = list[tuple[int, Instruction]]


@dataclass(frozen=True)
class Pipeline:
    """For N iterations: the prologue, N - (stages - 1) times the kernel, and the epilogue."""

    kernel: list[Row]
    prologue: Sequence[Row] = ()
    epilogue: Sequence[Row] = ()
    stages: int = 1


def _least_initiation_interval(nodes: Sequence[Node]) -> int:
    """None is shorter than what one slot or unit must serve, or than one op holds it."""
    loads: Counter[object] = Counter()
    for _, timing in nodes:
        if len(timing.choices) == 1:
            _, slot, resources = timing.choices[0]
            loads.update([slot, *(unit for unit, _ in {r[:2] for r in resources if r.exclusive})])
    spans = (
        max(r.stage for r in choice.resources if r.unit == own.unit) - own.stage + 1
        for node in nodes
        for choice in node.timing.choices
        for own in choice.resources
        if own.exclusive
    )
    return max([1, *loads.values(), *spans])


def _distances(count: int, edges: Sequence[Edge], interval: int) -> Matrix | None:
    """The fewest cycles from each node to each, or None if a recurrence needs more time."""
    gaps = np.full((count, count), -_FAR, np.int64)
    for first, second, latency, iterations in edges:
        gaps[first, second] = max(gaps[first, second], latency - iterations * interval)
    for via in range(count):
        np.maximum(gaps, gaps[:, via, None] + gaps[via], out=gaps)
        if gaps.diagonal().max() > 0:
            return None
    return gaps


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


def _unfold(core: CoreTarget, nodes: Sequence[Node], placed: Placement, interval: int) -> Pipeline:
    """Silicon loses a part-word store in a loop's last bundle, so the kernel turns away from it."""
    start = min(cycle for cycle, _ in placed)
    stores = [cycle for cycle, instruction in placed if "partword" in instruction.form.flags]
    while core.errata.loses_loop_end_store and any(
        (cycle - start + 1) % interval == 0 for cycle in stores
    ):
        start -= 1
    timed = [(cycle - start, each, node) for (cycle, each), node in zip(placed, nodes, strict=True)]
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
    )


def pipeline(
    core: CoreTarget, ops: Sequence[Op], longest: int, most_stages: int
) -> Pipeline | None:
    """The shortest initiation interval that is found, up to `longest`."""
    if not 0 < len(ops) <= _MOST_OPS:
        return None
    nodes = [node_of(core, op) for op in ops]
    edges = dependences(core, nodes, loops=True)
    interval = _least_initiation_interval(nodes)
    while interval <= longest:
        gaps = _distances(len(nodes), edges, interval)
        for attempt in range(_ATTEMPTS) if gaps is not None else ():
            assert gaps is not None
            placed = _place(core, nodes, gaps, interval, attempt)
            if placed and (found := _unfold(core, nodes, placed, interval)).stages <= most_stages:
                return found
        interval += 1 + interval // 24
    return None
