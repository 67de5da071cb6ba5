"""Reorders each block so that fewer words are needed at once.

A vector that was split into scalars comes one operation after the other, all lanes at a time.
Here each value is computed only when a store or a branch asks for it, so lane after lane.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import must_follow
from tilewright.backends.native.code import Function, Op, Operand, Value
from tilewright.isa import CoreTarget


def _must_precede(load: Op, op: Op) -> bool:
    if op.memory is None:
        return True
    return load.memory is not None and must_follow(load.memory, op.memory)


def _on_demand(ops: Sequence[Op]) -> list[Op]:
    waiting = set(ops)
    ordered: list[Op] = []
    loads: list[Op] = []

    def inputs(op: Op) -> list[Op]:
        return [w.op for w in op.args if isinstance(w, Value) and w.op and w.op in waiting]

    def emit(*wanted: Op) -> None:
        for op in flow.postorder([op for op in wanted if op in waiting], inputs):
            waiting.remove(op)
            ordered.append(op)

    for op in ops[:-1]:
        if op.is_pure:
            loads += [op] if op.memory or op.reads_modes else []
            continue
        emit(*inputs(op))
        loads = [load for load in loads if load in waiting]
        emit(*(x for x in loads if _must_precede(x, op)))
        emit(op)
    needed = {source for op in waiting for source in inputs(op)}
    emit(*(op for op in ops[:-1] if op not in needed), ops[-1])
    return ordered


def _pressure(ops: Sequence[Op], uses: Counter[Operand]) -> int:
    """The most leaves that the block has computed and still needs."""
    left: dict[Operand, int] = {}
    most = 0
    for op in ops:
        for word in op.args:
            if word in left:
                left[word] -= 1
                if not left[word]:
                    del left[word]
        left.update({word: uses[word] for word in op.results if uses[word]})
        most = max(most, len(left))
    return most


def lower_pressure(function: Function, core: CoreTarget) -> None:
    uses = flow.use_counts(function)
    for block in function.blocks:
        if (before := _pressure(block.ops, uses)) > len(core.convention.preserved):
            ordered = _on_demand(block.ops)
            if _pressure(ordered, uses) < before:
                block.ops = ordered
