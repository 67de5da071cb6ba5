"""Modulo-schedules vector loops before allocation, and gives their values registers to match.

The pipeline is exposed, so a value needs its register only from when it lands until its last read.
Two values interfere if those times overlap modulo the initiation interval. A schedule whose values
find no registers is dropped for the next, so a loop gets slower rather than spill.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from tilewright.backends.native import flow
from tilewright.backends.native.code import Block, Function, Local, Op, Timetable, Value, is_wide
from tilewright.backends.native.regalloc.colouring import Colouring, hardest_first
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.backends.native.schedule import modulo
from tilewright.backends.native.schedule.modulo import Issue
from tilewright.isa import CoreTarget

# So many schedules may fail for lack of registers.
_MOST_TRIALS = 40


def _occupancy(issues: Sequence[Issue], interval: int, lasting: set[Value]) -> dict[Value, int]:
    """For each value, a bit for each cycle of the interval in which it needs its register."""
    lives: list[tuple[Value, int, int]] = []
    latest: dict[Value, int] = {}
    for cycle, _, node in issues:
        for value, stage, _ in node.timing.reads:
            if isinstance(value, Value) and value in latest:
                _, first, last = lives[latest[value]]
                lives[latest[value]] = value, first, max(last, cycle + stage)
        for value, stage, bypass in node.timing.writes:
            if isinstance(value, Value):
                latest[value] = len(lives)
                lives.append((value, cycle + stage + (not bypass), cycle + stage + 1))
    busy = defaultdict(int, dict.fromkeys(lasting, -1))
    for value, first, last in lives:
        for cycle in range(first, last + 1):
            busy[value] |= 1 << cycle % interval
    return busy


def _interference(busy: dict[Value, int]) -> dict[Value, set[Value]]:
    found: dict[Value, set[Value]] = {value: set() for value in busy}
    for one, other in combinations(busy, 2):
        if busy[one] & busy[other] and one.bank == other.bank:
            found[one].add(other)
            found[other].add(one)
    return found


def _in_place(ops: Sequence[Op]) -> dict[Value, Value]:
    """A sum likes the register of the accumulator that it adds to."""
    return {
        result: word
        for op in ops
        if op.results and isinstance(result := op.results[0], Value) and is_wide(result)
        for word in op.args[:1]
        if isinstance(word, Value) and word.bank == result.bank and op.memory is None
    }


def _plan(graph: Graph, block: Block, most_stages: int, names: dict[Value, str]) -> None:
    ops = block.ops[:-1]
    values = [
        v for op in ops for v in flow.registers([*op.args, *op.results]) if isinstance(v, Value)
    ]
    # What is live as an iteration ends keeps its register throughout.
    lasting = {value for value in values if value in graph.live_out[block]}
    named = {name for op in ops for name in (*op.args, *op.results) if isinstance(name, str)}
    for value in values:
        graph.barred[value] |= named
    order, likes = hardest_first(graph, values), _in_place(ops)
    if Colouring(graph, order, names, {}, likes).failed:
        return
    candidates = modulo.schedules(graph.core, ops, None, most_stages)
    for _, found in zip(range(_MOST_TRIALS), candidates, strict=False):
        timed = _interference(_occupancy(found.issues, found.interval, lasting))
        if any(v in names and names.get(n) == names[v] for v in timed for n in timed[v]):
            continue
        for wishes in (likes, {}):
            colouring = Colouring(graph, order, names, timed, wishes)
            if not colouring.failed:
                names.update(colouring.names)
                issues = {node.op: (cycle, each.form.name) for cycle, each, node in found.issues}
                block.timetable = Timetable(found.interval, issues)
                return


def plan_vector_loops(function: Function, core: CoreTarget) -> dict[Value, str]:
    """Gives timetables to the loops that it can, and returns the registers that those rely on."""
    loops = [
        (block.targets[0], block.ops[-1])
        for block in function.blocks
        if block.ops[-1].code == "enter" and block.targets[0].has_vectors
    ]
    names: dict[Value, str] = {}
    graph = Graph(function, core) if loops else None
    depths = flow.loop_depths(function) if loops else {}
    for body, enter in sorted(loops, key=lambda loop: -depths[loop[0]]):
        # The frame may need more ops to reach a place on the stack.
        if graph and not any(
            op.code == "undefine" or any(isinstance(word, Local) for word in op.args)
            for op in body.ops
        ):
            _plan(graph, body, modulo.most_stages(body, enter), names)
    return names
