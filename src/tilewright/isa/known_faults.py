"""Finds what AMD's compiler, Peano, has been seen to get wrong at calls and at locks."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.isa.code import Finding
from tilewright.isa.flow import Flow, Node, branch_of
from tilewright.isa.model import Access, Instruction

#: The cycles that Peano keeps between a lock and a plain access.
_LOCK_DISTANCE = 4
#: A release takes time to reach whoever waits. Code that is so many cycles short has run on a chip.
_RELEASE_SLACK = 2


def _leaves(flow: Flow, node: Node, flag: str) -> bool:
    """Whether this is the last delay slot of a call, or of a return."""
    branch = branch_of(flow.code.bundle(node.branch)) if node.slots == 1 else None
    return branch is not None and flag in branch.form.flags


def _too_early(flow: Flow, written: Access, reader: Instruction, distance: int) -> bool:
    parts = flow.code.isa.parts
    return any(
        distance
        <= written.stage - read.stage - (bool(read.bypass) and read.bypass == written.bypass)
        for read in reader.reads()
        if parts(read.register) & parts(written.register)
    )


def _late_result(flow: Flow, start: Node, written: Access) -> Iterator[Finding]:
    """Within a function the old value may be read on purpose, but no other function can know."""
    reached, core = {(start, "")}, flow.code.core
    is_argument = any(written.register in bank for bank in core.convention.arguments.values())
    for distance in range(1, written.stage):
        previous, reached = reached, set()
        for node, across in previous:
            edge = next((flag for flag in ("call", "return") if _leaves(flow, node, flag)), "")
            if edge == "call" and is_argument and not flow.successors.get(node):
                yield _late(start, written, edge, ("the call is", node.branch))
            reached |= {(each, across or edge) for each in flow.successors.get(node, ())}
        for node, across in sorted(reached):
            work = flow.work(node) if across else ()
            if any(_too_early(flow, written, each, distance) for each in work):
                yield _late(start, written, across, ("it is read", node.address))
                return


def _late(start: Node, written: Access, across: str, note: tuple[str, int]) -> Finding:
    when = "the call has begun" if across == "call" else "the function has returned"
    return Finding(
        "late-result",
        start.address,
        f"{written.register} gets its value only after {when}, so the old one may be used",
        (note,),
        f"it lands {written.stage} cycles after its issue: issue it earlier, or update Peano",
    )


def late_results(flow: Flow, node: Node) -> Iterator[Finding]:
    for each in flow.work(node):
        for written in each.writes():
            yield from _late_result(flow, node, written)


def calls_in_loop(flow: Flow, last: Node) -> Iterator[Finding]:
    """Chess calls only those of its own functions from a loop that have none themselves."""
    if (first := flow.loops.get(last)) is None or flow.code.is_from_chess:
        return
    address = first
    while address <= last.address and address in flow.code.bundles:
        branch = branch_of(flow.code.bundles[address])
        if branch and "call" in branch.form.flags:
            yield Finding(
                "call-in-loop",
                address,
                "a call is inside a zero-overhead loop, which has given wrong results on a chip",
                (("the loop starts", first),),
                "count this loop with a branch; in C++, update Peano, or inline the callee",
            )
        address += flow.code.bundles[address].size


def _guards(first: Instruction, second: Instruction) -> bool:
    """An acquire guards the accesses after it, and a release those before it."""
    if "acquires" in first.form.flags:
        return bool(second.form.memory)
    is_release = "lock" in second.form.flags and "acquires" not in second.form.flags
    return is_release and bool(first.form.memory)


def _soon_after(flow: Flow, start: Node) -> Iterator[tuple[int, Node]]:
    reached = {start}
    for gap in range(_LOCK_DISTANCE):
        yield from ((gap, node) for node in sorted(reached))
        within = (n for n in reached if not _leaves(flow, n, "call") | _leaves(flow, n, "return"))
        reached = {each for node in within for each in flow.successors.get(node, ())}


def locks_near_memory(flow: Flow, node: Node) -> Iterator[Finding]:
    """Neither compiler keeps the distance across a call, and the stack is the core's own.

    Chess keeps it only for the accesses that the lock may guard, which the code does not show.
    """
    if flow.code.is_from_chess:
        return
    stack = flow.code.core.registers.stack
    for first in flow.work(node):
        if not (first.form.memory or "acquires" in first.form.flags):
            continue
        for gap, later in _soon_after(flow, node):
            for second in (each for each in flow.work(later) if _guards(first, each)):
                latency = flow.code.isa.memory_latency(first, second) or 0
                needed = min(latency - _RELEASE_SLACK * bool(first.form.memory), _LOCK_DISTANCE)
                reads = {each.register for each in first.form.reads + second.form.reads}
                if gap < needed and stack not in reads:
                    yield Finding(
                        "lock-distance",
                        later.address,
                        f"a lock and the memory that it guards must be {needed} cycles apart, and "
                        f"'{first}' and '{second}' are {gap}",
                        (("the earlier one is", node.address),),
                        "put more bundles between them; in C++, update Peano",
                        severity="warning",
                    )
