"""Puts a cost on each call and branch: that of the stretch of code which ends there.

As in our generated code, a stretch starts with an empty pipeline and leaves one. A hardware loop
is a part of the stretch around it, which holds one iteration; each further one costs its interval.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tilewright.hostcode.cycles.flow import Flow, is_call
from tilewright.hostcode.cycles.operations import Operations
from tilewright.hostcode.cycles.schedule import (
    Operation,
    Stretch,
    initiation_interval,
    least_interval,
)
from tilewright.hostcode.cycles.shape import as_on_core, straight_helpers
from tilewright.hostcode.image import ADAPTER_PREFIX
from tilewright.isa.builtins import builtins_of
from tilewright.llvmir import Block, Function, Instruction, Value
from tilewright.llvmir.values import natural

_JUMP = 6  # with its delay slots
_LOCK = 3  # Lock instructions keep four cycles apart, and the engine counts one.
_LOOP_REGISTERS = 3
_LOOP_SETUP = 8  # The count, the steps and the constants are worked out before that test.
_MOST_UNROLLED = 420  # operations, as in the code generator


class Cost(NamedTuple):
    """Cycles, and then the counts of `enum tw_work`."""

    cycles: int = 0
    issues: int = 0
    loads: int = 0
    stores: int = 0
    products: int = 0

    def plus(self, other: Cost) -> Cost:
        return Cost(*map(sum, zip(self, other, strict=True))) if any(other) else self


def _cost(cycles: int, work: Sequence[Operation]) -> Cost:
    return Cost(
        max(cycles, 0),
        sum(each.issues for each in work if each.slot == "vec"),
        min(max(cycles, 0), sum(each.issues for each in work if each.loads)),
        sum(each.issues if each.is_vector else 1 for each in work if each.stores),
        sum(each.products for each in work),
    )


class _Open(NamedTuple):
    """A stretch so far. Its first operations, and so many cycles, have been paid for."""

    operations: tuple[Operation, ...] = ()
    paid: int = 0
    paid_cycles: int = 0

    def close(self, last: Operation | None = None, jump: int = 0) -> Cost:
        """A jump's delay slots hold the stretch's last cycles."""
        stretch = Stretch(self.operations)
        length = max(stretch.length, (stretch.ready(last) if last else 0) + jump)
        return _cost(length - self.paid_cycles, self.operations[self.paid :])

    def then(self, operations: Sequence[Operation]) -> _Open:
        return self._replace(operations=(*self.operations, *operations))


class _Estimator:
    def __init__(self, function: Function, arch: str) -> None:
        self._flow, self._is_inlined = Flow(function), function.name.startswith("_Z")
        self._operations = Operations(function, self._flow, builtins_of(arch))
        self._loops = {way[0]: way for way in self._operations.loops.values()}
        self._left_open: dict[Block, _Open] = {}
        self._entered: dict[Block, _Open] = {}  # by the last block of a loop
        self.costs: dict[Instruction, Cost] = {}
        for block in self._flow.order:
            self._block(block)
        for way in self._loops.values():
            self._unroll(way)

    def _of(self, instructions: Sequence[Instruction]) -> list[Operation]:
        return [each for i in instructions for each in self._operations.of.get(i, ())]

    def _body(self, way: list[Block]) -> list[Operation]:
        return self._of([each for block in way for each in block.instructions])

    def _start(self, block: Block) -> _Open:
        flow, sources = self._flow, self._flow.sources[block]
        if flow.goes_on(block):
            return self._left_open[flow.usual_source(block)]
        return self._entered.get(sources[0], _Open()) if len(sources) == 1 else _Open()

    def _block(self, block: Block) -> None:
        flow, last, stretch = self._flow, block.terminator, self._start(block)
        since = 0
        for index, each in enumerate(block.instructions):
            if is_call(each):
                stretch = stretch.then(self._of(block.instructions[since:index]))
                self.costs[each], stretch, since = self._call(each, stretch), _Open(), index + 1
        stretch = stretch.then(self._of(block.instructions[since:-1]))
        test = next(iter(self._operations.of.get(last, ())), None)
        if way := self._operations.loops.get(block):
            body = self._body(way)
            self.costs[last] = _cost(initiation_interval(body), body)
        elif block in flow.runs_on:
            self._left_open[block] = stretch
        elif loop := next((t for t in flow.targets[block] if t in self._loops), None):
            self.costs[last] = self._enter(self._loops[loop], stretch, test)
        else:
            self.costs[last] = stretch.close(test, _JUMP * self._jumps(block, stretch))

    def _call(self, call: Instruction, stretch: _Open) -> Cost:
        """A service is one instruction. A function of the kernel's own would be inlined."""
        is_jump = not call.callee_name.startswith(("tw_", "_Z"))
        least = (
            _LOCK if call.callee_name.startswith(("tw_acquire", "tw_release")) else _JUMP * is_jump
        )
        return stretch.close(self._operations.of[call][0], least)

    def _jumps(self, block: Block, stretch: _Open) -> bool:
        """Of the blocks that lead to one, the last falls through."""
        flow, targets = self._flow, self._flow.targets[block]
        if not targets:
            return not self._is_inlined
        if flow.branches(block):
            return True
        target = targets[0]
        forward = [each for each in flow.sources[target] if not flow.is_back_edge(each, target)]
        return bool(stretch.operations) and block is not forward[-1]

    def _enter(self, way: list[Block], stretch: _Open, test: Operation | None) -> Cost:
        body, ahead = self._body(way), Cost()
        if test:
            ahead, stretch = stretch.close(test, _JUMP), _Open()
        if not self._iterations(way):  # A test sends a short count to a plain loop.
            overlaps = Stretch(body).length > 2 * initiation_interval(body)
            ahead = ahead.plus(stretch.close(None, _JUMP * overlaps)).plus(Cost(_LOOP_SETUP))
            stretch = _Open()
        before = stretch.then([Operation("alu", issues=_LOOP_REGISTERS)])
        whole = before.then(body)
        length = Stretch(whole.operations).length
        self._entered[way[-1]] = _Open(whole.operations, len(whole.operations), length)
        cycles = length - initiation_interval(body) - stretch.paid_cycles
        return ahead.plus(_cost(cycles, before.operations[before.paid :]))

    def _iterations(self, way: list[Block]) -> int | None:
        """Of a loop that counts from one number to another."""
        made: dict[Value, Instruction]
        made = {i.result: i for block in way for i in block.instructions if i.name}
        test = made.get(way[-1].terminator.operands[0])
        if not test or test.opcode != "icmp" or not (bound := natural(test.operands[1])):
            return None
        for phi in (each for each in way[0].instructions if each.opcode == "phi"):
            step = made.get(phi.operands[phi.labels.index(way[-1].label)])
            if step and step.opcode == "add" and test.operands[0] in (phi.result, step.result):
                start = min(natural(each) or 0 for each in phi.operands)
                return (bound - start) // (natural(step.operands[1]) or 1) + (
                    test.operands[0] == phi.result
                )
        return None

    def _unroll(self, way: list[Block]) -> None:
        """A short vector loop becomes a part of the loop around it, which is pipelined instead."""
        flow, body, iterations = self._flow, self._body(way), self._iterations(way)
        entries = [each for each in flow.sources[way[0]] if each is not way[-1]]
        ways = map(flow.way_to, (block for block in flow.order if flow.branches(block)))
        after = next((w for w in ways if flow.sources[w[0]] == way[-1:]), None)
        before = flow.way_to(entries[0])
        if not (iterations and after and before[0] in flow.targets[after[-1]]) or flow.branches(
            before[-1]
        ):
            return
        code = [each for block in (*before, *after) for each in block.instructions]
        around = [each for each in self._of(code) if each.is_vector]
        if not 0 < iterations <= _MOST_UNROLLED:
            return
        whole = around + iterations * [each for each in body if each.is_vector]
        if any(map(is_call, code)) or not 0 < sum(each.issues for each in whole) <= _MOST_UNROLLED:
            return
        ends = before[-1].terminator, after[-1].terminator
        filling = Cost(sum(self.costs[each].cycles for each in ends))
        rest = least_interval(whole) - iterations * initiation_interval(body)
        for end, cycles in zip(ends, (max(rest, 0), 0), strict=True):
            self.costs[end] = self.costs[end]._replace(cycles=cycles)
        # The loops around that one are flattened into it, so the pipeline fills once.
        first = next(each.terminator for each in flow.order if each.terminator in self.costs)
        self.costs[first] = self.costs[first].plus(filling)


def estimate(functions: Sequence[Function], arch: str) -> dict[Instruction, Cost]:
    """For calls and branches, the cost of what has run since the last one."""
    helpers = straight_helpers(functions)
    costs: dict[Instruction, Cost] = {}
    for function in functions:
        if function.name not in helpers and not function.name.startswith(ADAPTER_PREFIX):
            copy, origins = as_on_core(function, helpers)
            own = _Estimator(copy, arch).costs
            costs |= {origins.get(each, each): cost for each, cost in own.items()}
    return costs
