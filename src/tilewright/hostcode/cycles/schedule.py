"""How long a core takes over operations: one after another, or as a loop that is pipelined."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

#: The slots of a bundle. There are two for loads, of which only `lda` can also widen.
_SLOTS = {"load": 2}
#: That of a plain store, after which a load may follow at once. One that narrows writes later.
STORE_LATENCY, NARROWING_STORE_LATENCY = 2, 4


@dataclass(eq=False, slots=True)
class Operation:
    """It takes `slot` for `issues` cycles, and its result is ready `latency` after the last."""

    slot: str
    latency: int = 1
    issues: int = 1
    inputs: list[Operation] = field(default_factory=list)
    products: int = 0
    is_sum: bool = False  # Its result is an accumulator.
    sum_stage: int = 1  # It reads accumulators in this cycle.
    read_stage: int = 1  # It reads all else in this one.
    read_late: Sequence[Operation] = ()  # These inputs are needed only in its last issue.
    has_bypass: bool = False  # Its like in the same slot have its result a cycle early.
    is_vector: bool = False
    stores: bool = False
    loads: bool = False
    #: What it waits for from the last iteration: a phi's value, or stores that a load may meet.
    carried: list[Operation] = field(default_factory=list)

    def gap_after(self, source: Operation) -> int:
        """The cycles from the first issue of an input to its own."""
        if source.stores:
            return source.issues + source.latency - STORE_LATENCY
        late = (self.sum_stage if source.is_sum else self.read_stage) - 1
        if source in self.read_late:
            late = self.issues - 1
        is_bypassed = source.has_bypass and (
            not self.slot or (self.has_bypass and self.slot == source.slot)
        )
        return max(source.issues - 1, 0) + source.latency - late - is_bypassed


class Stretch:
    """Operations placed in order, each in the first cycle that has its inputs and its slot."""

    def __init__(self, operations: Sequence[Operation] = ()) -> None:
        self.length = 0
        self._issued: dict[Operation, int] = {}
        self._taken: Counter[tuple[str, int]] = Counter()
        self._full_until: Counter[str] = Counter()
        for operation in operations:
            self._place(operation)

    def ready(self, operation: Operation) -> int:
        known = (each for each in operation.inputs if each in self._issued)
        return max([0, *(self._issued[each] + operation.gap_after(each) for each in known)])

    def _place(self, operation: Operation) -> None:
        slot, room = operation.slot, _SLOTS.get(operation.slot, 1)
        cycle = self.ready(operation)
        for _ in range(operation.issues):
            cycle = max(cycle, self._full_until[slot])
            while self._taken[slot, cycle] == room:
                cycle += 1
            self._taken[slot, cycle] += 1
            while self._taken[slot, self._full_until[slot]] == room:
                self._full_until[slot] += 1
        self._issued[operation] = cycle - max(operation.issues - 1, 0)
        self.length = max(self.length, cycle + operation.latency)


def _recurrence(first: Operation, body: Sequence[Operation]) -> int:
    """The cycles from an operation to its turn in the next iteration."""
    starts = {first: 0}
    for operation in body:
        known = (each for each in operation.inputs if each in starts)
        if gaps := [starts[each] + operation.gap_after(each) for each in known]:
            starts[operation] = max(gaps)
    carried = (each for each in first.carried if each in starts)
    return max([0, *(starts[each] + first.gap_after(each) for each in carried)])


def least_interval(body: Sequence[Operation]) -> int:
    """What the busiest slot needs. The parts of one load step one pointer, so they take turns."""
    issues = Counter[str]()
    for operation in body:
        issues[operation.slot] += operation.issues
    issues["load"] += issues["lda"] + issues["ldb"]
    by_slot = (math.ceil(total / _SLOTS.get(slot, 1)) for slot, total in issues.items())
    return max([1, *by_slot, *(each.issues for each in body)])


def _waits(body: Sequence[Operation]) -> list[int]:
    """How long each vector lies in its register, if all issue as late as their readers allow."""
    issued: dict[Operation, int] = {}
    last_read: dict[Operation, int] = {}
    for operation in reversed(body):
        now = issued.setdefault(operation, 0)
        for source in operation.inputs:
            needed = now - operation.gap_after(source)
            issued[source] = min(issued.get(source, needed), needed)
            last_read[source] = max(last_read.get(source, needed), needed)
    held = (each for each in body if each.is_vector and not (each.is_sum or each.stores))
    return [last_read[each] - issued[each] for each in held if each in last_read]


def initiation_interval(body: Sequence[Operation]) -> int:
    """A vector that outlives an interval is handed on by a move, and moves need their slot."""
    least = max([least_interval(body), *(_recurrence(each, body) for each in body if each.carried)])
    waits, moves = _waits(body), sum(each.issues for each in body if each.slot == "mv")
    return next(n for n in count(least) if moves + sum(wait // n for wait in waits) <= n)
