"""Which bundle can issue after which: through branches, delay slots, calls and loop back edges."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.isa import values
from tilewright.isa.code import Code
from tilewright.isa.codec import DecodeError
from tilewright.isa.model import Bundle, Instruction
from tilewright.isa.values import TARGET, Known, State


class Node(NamedTuple):
    """A bundle. In a delay slot it also has the branch's address, and the slots left with it."""

    address: int
    branch: int = -1
    slots: int = 0


@dataclass(eq=False)
class Function:
    """Whatever runs between a call and its return, so a tail call's callee is part of it."""

    start: int
    states: dict[Node, State] = field(default_factory=dict)
    # The stack pointer at each call, by the call's address and the callee's.
    calls: dict[tuple[int, int], Known | None] = field(default_factory=dict)
    # Branches whose target is not known.
    lost: set[int] = field(default_factory=set)
    returns: set[Node] = field(default_factory=set)
    callers: dict[tuple[Function, Node], State] = field(default_factory=dict)


def branch_of(bundle: Bundle) -> Instruction | None:
    return next((each for each in bundle.work if each.form.delay_slots), None)


class Flow:
    """Conditions are not evaluated: a conditional branch goes both ways, and a loop repeats."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.successors: dict[Node, set[Node]] = defaultdict(set)
        self.functions: dict[int, Function] = {}
        # The first bundle of each zero-overhead loop, by its last.
        self.loops: dict[Node, int] = {}
        self.undecodable: dict[int, DecodeError] = {}
        self._waiting: list[tuple[Node, int]] = []
        self._queued: set[tuple[Node, int]] = set()
        self._settled: set[Node] = set()

    def explore(self, starts: Iterable[int]) -> None:
        for start in starts:
            self._function(start)
        while self._waiting:
            node, start = item = heapq.heappop(self._waiting)
            self._queued.remove(item)
            self._step(self.functions[start], node)

    def explore_rest(self) -> None:
        """Takes each stretch that nothing is known to reach for a function. It may be data."""
        certain = dict(self.undecodable)
        reached = {node.address for node in self.successors}
        for address, bundle in self.code.bundles.items():
            if address not in reached and bundle.work:
                self._settled = set(self.successors)
                self.explore([address])
                reached = {node.address for node in self.successors}
        self.undecodable, self._settled = certain, set()

    def work(self, node: Node) -> tuple[Instruction, ...]:
        return self.code.bundle(node.address).work if node in self.successors else ()

    def later(self, start: Node, most: int) -> Iterator[tuple[int, Node, str]]:
        """What can issue up to `most` cycles after `start`, with the way that it is reached."""
        reached = {start: ""}
        for distance in range(1, most + 1):
            reached, previous = {}, reached
            for node, way in previous.items():
                for following in sorted(self.successors.get(node, ())):
                    how = way
                    if self.loops.get(node) == following.address:
                        how = ", across the loop's back edge"
                    elif node.slots == 1 and not way:
                        how = ", across a branch"
                    reached.setdefault(following, how)
            for node, way in reached.items():
                yield distance, node, way

    def _function(self, start: int) -> Function:
        if start not in self.functions:
            self.functions[start] = Function(start)
            self._arrive(self.functions[start], Node(start), values.at_entry(self.code.core))
        return self.functions[start]

    def _arrive(self, function: Function, node: Node, state: State) -> None:
        if node in self._settled:
            return
        if (old := function.states.get(node)) is not None:
            state = old if state == old else values.merged(self.code.core, old, state)
        if state != old:
            function.states[node] = state
            if (item := (node, function.start)) not in self._queued:
                self._queued.add(item)
                heapq.heappush(self._waiting, item)

    def _go(self, function: Function, source: Node, node: Node, state: State) -> None:
        if node.address in self.code:
            self.successors[source].add(node)
            self._arrive(function, node, state)

    def _step(self, function: Function, node: Node) -> None:
        try:
            bundle = self.code.bundle(node.address)
        except DecodeError as error:
            self.undecodable[node.address] = error
            return
        self.successors.setdefault(node, set())
        before = function.states[node]
        state = values.advanced(self.code.core, before, bundle)
        following = Node(node.address + bundle.size)
        if node.slots == 1:
            self._take_branch(function, node, following, state)
            return
        if node.slots:
            following = Node(following.address, node.branch, node.slots - 1)
        elif branch := branch_of(bundle):
            following = Node(following.address, node.address, branch.form.delay_slots)
            if branch.operands and (to := values.value_of(before, branch.operands[-1])) is not None:
                state[TARGET] = to
        elif any("halts" in each.form.flags for each in bundle.work):
            return
        self._go(function, node, following, state)
        first, last = self.code.core.registers.loop_bounds
        if node.address in values.bounds(before, last):
            starts = [start for start in values.bounds(before, first) if start <= node.address]
            if starts:
                self.loops[node] = max(starts)
                self._go(function, node, following._replace(address=max(starts)), state)

    def _possible_targets(self, branch: int, calls: bool) -> tuple[list[int], list[int]]:
        """Labels of the branch's own function, or else functions, whose address is taken."""
        code = self.code
        named = set(code.symbols.values())
        home = code.function_of(branch)
        labels = [t for t in code.targets - named if t != home and code.function_of(t) == home]
        if labels and not calls:
            return labels, []
        return [], sorted(code.targets & named)

    def _take_branch(self, function: Function, node: Node, following: Node, state: State) -> None:
        branch = branch_of(self.code.bundle(node.branch))
        flags = branch.form.flags if branch else frozenset()
        target = state.pop(TARGET, None)
        if "conditional" in flags:
            self._go(function, node, following, state)
        if "return" in flags:
            self._return(function, node)
            return
        if isinstance(target, int):
            targets = [target]
        else:
            labels, functions = self._possible_targets(node.branch, "call" in flags)
            targets = labels + functions
        inside = [address for address in targets if address in self.code]
        if len(inside) < len(targets) or not targets:
            function.lost.add(node.branch)
            if "call" in flags:
                self._resume(function, following, state)
            else:
                self._return(function, None)
        for address in inside:
            if "call" in flags:
                self._call(function, node, following, self._function(address), state)
            else:
                self._go(function, node, Node(address), state)

    def _resume(self, function: Function, node: Node, state: State) -> None:
        if node.address in self.code:
            self._arrive(function, node, values.after_call(self.code.core, state))

    def _call(
        self, caller: Function, node: Node, following: Node, callee: Function, state: State
    ) -> None:
        self.successors[node].add(Node(callee.start))
        caller.calls[node.branch, callee.start] = state.get(self.code.core.registers.stack)
        callee.callers[caller, following] = state
        self._connect_returns(callee, [(caller, following)])

    def _return(self, function: Function, node: Node | None) -> None:
        """`node` is None for a tail call out of this code."""
        function.returns.add(node or Node(-1))
        self._connect_returns(function, list(function.callers))

    def _connect_returns(self, callee: Function, callers: list[tuple[Function, Node]]) -> None:
        for caller, following in callers if callee.returns else ():
            self._resume(caller, following, callee.callers[caller, following])
            for last in callee.returns:
                if last.address >= 0 and following.address in self.code:
                    self.successors[last].add(following)
