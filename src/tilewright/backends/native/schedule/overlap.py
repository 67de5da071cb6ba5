"""Lets the code around a loop share cycles with the loop's prologue and epilogue."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.backends.native.schedule.modulo import Issue, Pipeline
from tilewright.backends.native.schedule.nodes import Node, latency
from tilewright.isa import CoreTarget

# No instruction holds a unit for longer.
_LONGEST_HOLD = 12


def after_loop(loop: Pipeline) -> Iterator[Issue]:
    """What still holds units, with cycles that count from the epilogue's first."""
    for cycle, instruction, node in loop.issues:
        for earlier in range(cycle - loop.interval, -_LONGEST_HOLD, -loop.interval):
            yield Issue(earlier, instruction, node)


def into_loop(loop: Pipeline, end: int) -> Iterator[Issue]:
    """The same for a prologue that ends at this cycle."""
    start = end - len(loop.prologue)
    for cycle, instruction, node in loop.issues:
        for later in range(start + cycle, end + _LONGEST_HOLD, loop.interval):
            yield Issue(later, instruction, node)


def earliest_after(core: CoreTarget, loop: Pipeline, node: Node) -> int:
    """The first cycle of the epilogue in which a later op may issue."""
    waits = ((cycle, latency(core, own, node)) for cycle, _, own in loop.issues)
    return max([0, *(cycle + wait - loop.interval for cycle, wait in waits if wait is not None)])


def lead_into(core: CoreTarget, loop: Pipeline, node: Node) -> int:
    """How long before the kernel an earlier op must issue. It is done when that has run once."""
    waits = ((cycle, latency(core, node, own)) for cycle, _, own in loop.issues)
    leads = (len(loop.prologue) + wait - cycle for cycle, wait in waits if wait is not None)
    return max(1, node.timing.reach - loop.interval, *leads)
