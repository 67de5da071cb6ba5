"""Finds schedules that the exposed pipeline executes wrongly."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator

from tilewright.isa.code import Code, Finding
from tilewright.isa.flow import Flow, Node, branch_of
from tilewright.isa.known_faults import calls_in_loop, late_results, locks_near_memory
from tilewright.isa.model import Instruction

#: The unit that merges part of a word into the rest.
_MERGING = "merging"
#: The core fetches this many bytes at a time.
_FETCH_BYTES = 16


def _cycles(count: int) -> str:
    return "1 cycle" if count == 1 else f"{count} cycles"


def _clash(
    flow: Flow,
    first: tuple[Instruction, Node],
    second: tuple[Instruction, Node],
    gap: int,
    way: str,
) -> Finding | None:
    (one, start), (other, end) = first, second
    unit = flow.code.isa.conflict(one, other, gap, precautions=False)
    if unit is None:
        return None
    earlier = (("the earlier one is", start.address),) if gap else ()
    if unit == _MERGING:
        needed = sum(resource.unit == _MERGING for resource in one.form.resources)
        message = f"two part-word stores are {_cycles(gap)} apart{way}, and must be {needed}"
        return Finding(
            "store-spacing", end.address, message, earlier, "put more bundles between them"
        )
    when = f"issues {_cycles(gap)} after" if gap else "shares its bundle with"
    message = f"'{other}' {when} '{one}'{way}, and both need the unit {unit} at once"
    return Finding("resource-conflict", end.address, message, earlier, "move one of them")


def _conflicts(flow: Flow, node: Node) -> Iterator[Finding | None]:
    work = flow.work(node)
    for one, other in itertools.combinations(work, 2):
        yield _clash(flow, (one, node), (other, node), 0, "")
    for one in work:
        last = max((resource.stage for resource in one.resources()), default=1)
        # A short loop brings one pair together again and again; the nearest meeting says it all.
        nearest: dict[tuple[int, Instruction], Finding] = {}
        for gap, later, way in flow.later(node, last - 1):
            for other in flow.work(later):
                if finding := _clash(flow, (one, node), (other, later), gap, way):
                    nearest.setdefault((later.address, other), finding)
        yield from nearest.values()


def _loop_end_store(flow: Flow, node: Node) -> Iterator[Finding]:
    """Peano's pipeliner has overlooked the spacing of these stores, and only of these."""
    if not (flow.code.core.errata.loses_part_stores and node in flow.loops):
        return
    if any(clash and clash.kind == "store-spacing" for clash in _conflicts(flow, node)):
        yield Finding(
            "loop-end-store",
            node.address,
            "a part-word store is in the last bundle of a zero-overhead loop, too near the next, "
            "where silicon has been seen to lose it",
            (("the loop starts", flow.loops[node]),),
            "end the loop with more bundles; in C++, store whole words or update Peano",
        )


def _loop_setup(flow: Flow, setup: Node) -> Iterator[Finding]:
    """Measures in bytes, from the start of the fetch that has one bundle to that of the other."""
    written = {access.register for each in flow.work(setup) for access in each.writes()}
    if not (
        registers := [register for register in flow.code.core.registers.loop if register in written]
    ):
        return
    needed = flow.code.isa.loop_setup
    slack = setup.address % _FETCH_BYTES
    waiting, done = [(0, setup)], set()
    while waiting:
        distance, node = heapq.heappop(waiting)
        if distance + slack >= needed or node in done or node not in flow.successors:
            continue
        done.add(node)
        if node in flow.loops and node.address - setup.address + slack < needed:
            yield Finding(
                "loop-setup",
                setup.address,
                f"{registers[0]} is set {distance} bytes before the loop's last bundle, "
                f"and must be {needed - slack}",
                (("the loop ends", node.address),),
                "set the loop up earlier, or lengthen the bundles between with nops",
            )
        for following in flow.successors[node]:
            heapq.heappush(waiting, (distance + flow.code.bundle(node.address).size, following))


def _branch_in_delay_slot(flow: Flow, node: Node) -> Iterator[Finding]:
    if node.slots and branch_of(flow.code.bundle(node.address)):
        yield Finding(
            "delay-slot",
            node.address,
            "a branch is in the delay slots of another",
            (("the first is", node.branch),),
            f"put {flow.code.isa.delay_slots} bundles after each branch",
        )


def explored(code: Code) -> Flow:
    flow = Flow(code)
    flow.explore(start for start in code.functions if start in code)
    flow.explore_rest()
    return flow


def lint(code: Code, flow: Flow | None = None) -> list[Finding]:
    """Every hazard on any path, in the order of addresses. `stack.py` checks the stack."""
    flow = flow or explored(code)
    found = [
        Finding("bad-instruction", address, "the core can reach bytes that are no bundle")
        for address in flow.undecodable
    ]
    for node in sorted(flow.successors):
        found += [*_loop_end_store(flow, node), *calls_in_loop(flow, node)]
        if flow.work(node):
            for check in (
                _conflicts,
                _loop_setup,
                _branch_in_delay_slot,
                late_results,
                locks_near_memory,
            ):
                found += filter(None, check(flow, node))
    return sorted(dict.fromkeys(found), key=lambda finding: (finding.address, finding.kind))
