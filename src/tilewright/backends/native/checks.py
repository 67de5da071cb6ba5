"""Checkers for the allocator and the schedulers, which share no code with either.

Both stand on one argument: code is right if every read finds the value that the source program
meant. So each follows which value a register holds, and compares at every read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tilewright.backends.native.code import Block, Function, Op, Operand, Register, Value
from tilewright.isa import CoreTarget, Instruction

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
            held.update({name: values - {result} for name, values in held.items()})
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
    # In time, then in program order: a read comes before the writes that land in its cycle.
    events = [
        (cycle + access.stage, is_write, position, access.register)
        for position, key in enumerate((op, n) for n in range(iterations) for op in ops)
        for cycle, instruction in [instances[key]]
        for is_write, accesses in enumerate((instruction.reads(), instruction.writes()))
        for access in accesses
        if access.register != core.registers.carry
    ]
    in_order = _sources(sorted(events, key=lambda event: (event[2], event[1])))
    in_time = _sources(sorted(events, key=lambda event: (event[0], event[1], -event[2])))
    faults = [
        f"{key[1]} is wrong for op {key[0]}" for key in in_order if in_order[key] != in_time[key]
    ]
    late = any(time > len(rows) for time, *_ in events)
    return faults + (["the pipeline is not empty at the end"] if late else [])


def _sources(events: Sequence[tuple[int, int, int, str]]) -> dict[tuple[int, str], int | None]:
    """The op whose result each read finds, and under -1 what each register holds in the end."""
    found: dict[tuple[int, str], int | None] = {}
    for _, is_write, position, register in events:
        found[-1 if is_write else position, register] = (
            position if is_write else found.get((-1, register))
        )
    return found
