"""Says how fast each inner loop runs, what keeps it from running faster, and what would help."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.backends.native import aliases, flow
from tilewright.backends.native.code import Block, Function, Op
from tilewright.backends.native.schedule import modulo
from tilewright.backends.native.schedule.modulo import Pipeline
from tilewright.backends.native.schedule.nodes import Edge, Node, dependences, node_of
from tilewright.diagnostics import Location
from tilewright.isa import CoreTarget
from tilewright.isa.patterns import UNIT_NAMES

UNPIPELINED = "loop is not pipelined"


class Remark(NamedTuple):
    location: Location | None
    text: str

    def __str__(self) -> str:
        return f"{self.location}: remark: {self.text}" if self.location else f"remark: {self.text}"


def _allows(nodes: Sequence[Node], edges: Sequence[Edge], interval: int) -> bool:
    return modulo.distances(len(nodes), edges, interval) is not None


def _may_be_apart(first: Op, second: Op) -> bool:
    a, b = first.memory, second.memory
    return a is not None and b is not None and a.base != b.base and a.root != b.root


def _bound(core: CoreTarget, ops: Sequence[Op], interval: int) -> str:
    spills = sum(op.memory is not None and aliases.is_private(op.memory) for op in ops)
    if spills:
        return f"{spills} spills and reloads; keep fewer values alive, or unroll less"
    nodes = [node_of(core, op) for op in ops]
    unit, least = modulo.busiest(nodes)
    if interval <= max(least + least // 16, modulo.least_interval(nodes)):
        return UNIT_NAMES.get(unit, f"the port {unit}")
    edges = dependences(core, nodes, loops=True)
    certain = [edge for edge in edges if not _may_be_apart(ops[edge.first], ops[edge.second])]
    if not _allows(nodes, edges, interval - 1) and _allows(nodes, certain, interval - 1):
        return "pointers that may overlap; declare the parameters `__restrict`"
    return f"results that wait for others, or for registers, where the units would allow {least}"


def _hardware_loop(core: CoreTarget, body: Block, enter: Op, plan: Pipeline) -> Remark:
    kind = "vector" if body.has_vectors else "scalar"
    text = f"{kind} loop, initiation interval {plan.interval}"
    if body.ops[:-1]:
        text += f", bound by {_bound(core, body.ops[:-1], plan.interval)}"
    if not isinstance(enter.args[0], int) and plan.stages > body.least_iterations:
        text += (
            f"; under {plan.stages} iterations it runs unpipelined, and "
            f"AIE_LOOP_MIN_ITERATION_COUNT({plan.stages}) would save the test for that"
        )
    return Remark(enter.location, text)


def remarks_on(
    function: Function, core: CoreTarget, pipelined: Sequence[tuple[Block, Op, Pipeline]]
) -> Iterator[Remark]:
    """`function` is scheduled."""
    yield from (_hardware_loop(core, *each) for each in pipelined)
    for loop in flow.innermost(flow.find_loops(function)):
        end = loop.latches[0].ops[-1]
        if end.code == "repeat":
            continue
        if loop.calls:
            cause = "it calls a function, as division and scalar floats do"
        elif len(loop.blocks) > 1:
            cause = "it branches; use `aie::select`, or move the test out of it"
        else:
            cause = "it takes a lock, or its count is unknown when it starts"
        yield Remark(end.location, f"{UNPIPELINED}: {cause}")
