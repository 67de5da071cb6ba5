"""Checkers for the allocator and the schedulers, which share no code with either.

Both stand on one argument: code is right if every read finds the value that the source program
meant. So each follows which value a register holds, and compares at every read.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tilewright.backends.native.code import Block, Function, Op, Operand, Register, Value
from tilewright.backends.native.schedule.modulo import Pipeline
from tilewright.isa import CoreTarget, Instruction
from tilewright.isa.convention import WIDE_BANKS

# The values that each register is known to equal.
_Contents = dict[str, frozenset[Register]]


def _run(block: Block, names: Mapping[Value, str], held: _Contents) -> Iterator[str]:
    def home(word: Operand) -> str | None:
        return names[word] if isinstance(word, Value) else word if isinstance(word, str) else None

    for op in block.ops:
        for word in op.args:
            if (name := home(word)) and word not in held.get(name, {name}):
                yield f"'{op.code}' reads {name}, which does not hold its operand"
        source = home(op.args[0]) if op.code == "copy" else None
        equals = held.get(source, frozenset({source})) if source else frozenset()
        if len({home(result) for result in op.results}) < len(op.results):
            yield f"two results of '{op.code}' share a register"
        for result in op.results:
            held.update({name: each - {result} for name, each in held.items() if result in each})
            held[home(result) or ""] = equals | {result}


def allocation_faults(function: Function, names: Mapping[Value, str]) -> list[str]:
    """At a join, a register holds only what it holds on every way there."""
    entering: dict[Block, _Contents] = {function.blocks[0]: {}}
    faults: dict[Block, list[str]] = {}
    pending = function.blocks[:1]
    while pending:
        block = pending.pop()
        held = dict(entering[block])
        faults[block] = list(_run(block, names, held))
        for target in block.targets:
            old = entering.get(target, held)
            new = {n: old.get(n, frozenset({n})) & held.get(n, frozenset({n})) for n in old | held}
            if entering.get(target) != new:
                entering[target] = new
                pending.append(target)
    return [fault for found in faults.values() for fault in found]


def schedule_faults(
    core: CoreTarget,
    ops: Sequence[Op],
    rows: Sequence[Sequence[tuple[Instruction, Op]]],
    iterations: int = 1,
    all_outlive: bool = True,
) -> list[str]:
    """Compares `rows`, cycle by cycle, with `iterations` runs of `ops` one after the other."""
    issued: Counter[Op] = Counter()
    instances: dict[tuple[Op, int], tuple[int, Instruction]] = {}
    for cycle, row in enumerate(rows):
        for instruction, op in row:
            instances[op, issued[op]] = cycle, instruction
            issued[op] += 1
    if any(issued[op] != iterations for op in ops) or len(issued) != len(ops):
        return ["not every op issues once in each iteration"]
    reads: list[_Event] = []
    writes: list[_Event] = []
    for position, key in enumerate((op, n) for n in range(iterations) for op in ops):
        cycle, instruction = instances[key]
        for found, accesses in ((reads, instruction.reads()), (writes, instruction.writes())):
            found += (
                _Event(leaf, position, cycle + access.stage, access.bypass)
                for access in accesses
                for leaf in core.isa.leaves(access.register)
                if leaf not in _flags(core)
                # A part of a register that the op does not list may hold anything.
                and (found is writes or leaf in key[0].args or leaf not in _wide_leaves(core))
            )
    by_leaf = defaultdict(list)
    for write in writes:
        by_leaf[write.leaf].append(write)
    reads += (_Event(leaf, len(instances), math.inf, "") for leaf in by_leaf if all_outlive)
    faults = [
        f"{read.leaf} is wrong for op {read.position}"
        for read in reads
        if _meant(read, by_leaf[read.leaf]) != _found(read, by_leaf[read.leaf])
    ]
    late = any(write.time > len(rows) for write in writes)
    return faults + (["the pipeline is not empty at the end"] if late else [])


class _Event(NamedTuple):
    """A read takes a leaf as its cycle begins, and a write lands as its cycle ends."""

    leaf: str
    position: int  # In the order of the program.
    time: float
    bypass: str


@cache
def _flags(core: CoreTarget) -> set[str]:
    return {*core.isa.classes["status"].codes} - {core.registers.stream_status}


@cache
def _wide_leaves(core: CoreTarget) -> set[str]:
    return {leaf for bank in WIDE_BANKS for leaf in core.convention.banks[bank]}


def _meant(read: _Event, writes: Sequence[_Event]) -> _Event | None:
    return next((each for each in reversed(writes) if each.position < read.position), None)


def _found(read: _Event, writes: Sequence[_Event]) -> _Event | None:
    landed = (
        each
        for each in writes
        if each.time - (each.bypass == read.bypass != "") < read.time
        and each.position != read.position
    )
    return max(landed, key=lambda each: (each.time, -each.position), default=None)


def loop_faults(core: CoreTarget, body: Block, plan: Pipeline) -> list[str]:
    """Runs the kernel twice. A timetable may leave either of two dead values in a register."""
    rows = [*plan.prologue, *plan.kernel, *plan.kernel, *plan.epilogue]
    return schedule_faults(core, body.ops[:-1], rows, plan.stages + 1, not body.timetable)
