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
from tilewright.backends.native.code import Block, Function, Local, Op, Timetable, Value
from tilewright.backends.native.regalloc.coalescing import coalesce, in_place
from tilewright.backends.native.regalloc.colouring import Colouring, hardest_first
from tilewright.backends.native.regalloc.graph import Graph
from tilewright.backends.native.schedule import modulo
from tilewright.backends.native.schedule.modulo import Issue
from tilewright.isa import CoreTarget

# So many schedules may fail for lack of registers.
_MOST_TRIALS = 28
# Once iterations no longer overlap, a longer interval frees no register.
_MOST_FLAT_TRIALS = 4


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


def _values(graph: Graph, block: Block) -> list[Value]:
    """Those of a loop. They are barred from the registers that it names."""
    words = [word for op in block.ops[:-1] for word in flow.registers([*op.args, *op.results])]
    values = [word for word in words if isinstance(word, Value)]
    named = {word for word in words if isinstance(word, str)}
    for value in values:
        graph.barred[value] |= named.intersection(graph.banks[value.bank])
    return values


def _plan(graph: Graph, block: Block, most_stages: int, names: dict[Value, str]) -> None:
    ops, values = block.ops[:-1], _values(graph, block)
    # What is live as an iteration ends keeps its register throughout.
    lasting = {value for value in values if value in graph.live_out[block]}
    order = hardest_first(graph, sorted(values, key=lambda value: value not in lasting))
    likes = in_place(ops)
    if Colouring(graph, order, names, {}, likes).failed:
        return
    candidates = modulo.schedules(graph.core, ops, None, most_stages)
    flat = 0
    for _, found in zip(range(_MOST_TRIALS), candidates, strict=False):
        if (flat := flat + (found.stages == 1)) > _MOST_FLAT_TRIALS:
            return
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


def _plan_all(
    function: Function, core: CoreTarget, loops: Sequence[tuple[Block, Op]]
) -> dict[Value, str]:
    names: dict[Value, str] = {}
    graph, depths = Graph(function, core), flow.loop_depths(function)
    for body, enter in sorted(loops, key=lambda loop: -depths[loop[0]]):
        _plan(graph, body, modulo.most_stages(body, enter), names)
    return names


def _is_final(op: Op) -> bool:
    """The frame may need more ops to reach a place on the stack."""
    return op.code != "undefine" and not any(isinstance(word, Local) for word in op.args)


def plan_vector_loops(function: Function, core: CoreTarget) -> dict[Value, str]:
    """Gives timetables to the loops that it can, and returns the registers that those rely on."""
    entries = (block for block in function.blocks if block.ops[-1].code == "enter")
    loops = [(block.targets[0], block.ops[-1]) for block in entries]
    loops = [each for each in loops if each[0].has_vectors and all(map(_is_final, each[0].ops))]
    names = _plan_all(function, core, loops) if loops else {}
    if any(not body.timetable and in_place(body.ops) for body, _ in loops):
        for body, _ in loops:
            body.timetable = None
        coalesce(function, core, sums_in_place=True)
        names = _plan_all(function, core, loops)
    return names
