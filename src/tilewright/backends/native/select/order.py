"""Reorders each block so that fewer words are needed at once.

A vector that was split into scalars comes one operation after the other, all lanes at a time.
Here each value is computed only when a store or a branch asks for it, so lane after lane.
Vector code instead finishes early with what it has in registers.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import must_follow
from tilewright.backends.native.code import Function, Op, Operand, Value, is_wide
from tilewright.isa import CoreTarget
from tilewright.isa.convention import VECTOR_BANK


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


def _eagerly(ops: Sequence[Op], uses: Counter[Operand]) -> list[Op]:
    """Takes an op early, with one that it needs, if they free as many leaves as they fill."""
    has_effects = any(op.effect for op in ops[:-1])
    waiting, left = dict.fromkeys(ops), uses.copy()
    readers: dict[Operand, list[Op]] = defaultdict(list)
    for op in ops:
        for word in filter(is_wide, op.args):
            readers[word].append(op)
    ordered: list[Op] = []

    def missing(op: Op) -> list[Op]:
        return [*{w.op: None for w in op.args if isinstance(w, Value) and w.op and w.op in waiting}]

    def is_free(group: list[Op]) -> bool:
        if len(group) > 2 or missing(group[0]):
            return False
        if any(
            op.code != "vector" or op.memory or (op.reads_modes and has_effects) for op in group
        ):
            return False
        read = Counter(word for op in group for word in op.args if is_wide(word))
        freed = sum(left[word] == count for word, count in read.items())
        return sum(is_wide(result) for op in group for result in op.results) <= freed

    for due in ops:
        pending = [[due]] if due in waiting else []
        while pending:
            for op in pending.pop():
                del waiting[op]
                ordered.append(op)
                left.subtract(op.args)
            touched = (word for op in ordered[-2:] for word in (*op.args, *op.results))
            near = (op for word in touched for op in readers.get(word, ()) if op in waiting)
            pending += [next(filter(is_free, ([*missing(op), op] for op in near)), [])]
            pending = [group for group in pending if group]
    return ordered


def _level_by_level(ops: Sequence[Op]) -> list[Op]:
    """Lets chains of sums advance together, so that a factor which they share is soon done with."""
    heights = dict.fromkeys(ops[:-1], 0)
    floor = 0  # Accesses and effects keep their order.
    for op in reversed(ops[:-1]):
        if op.memory or op.effect or op.reads_modes:
            floor = heights[op] = max(heights[op], floor)
        for word in op.args:
            if isinstance(word, Value) and word.op and word.op in heights:
                heights[word.op] = max(heights[word.op], heights[op] + 1)
    return [*_on_demand_within(sorted(heights, key=lambda op: -heights[op])), ops[-1]]


def _on_demand_within(ops: Sequence[Op]) -> list[Op]:
    """Puts off each rearrangement until just before its first reader."""
    waiting = {op for op in ops if op.code == "vector" and not (op.memory or op.reads_modes)}
    waiting -= {op for op in waiting if any(_bank(each) != VECTOR_BANK for each in op.results)}

    def inputs(op: Op) -> list[Op]:
        return [w.op for w in op.args if isinstance(w, Value) and w.op and w.op in waiting]

    return flow.postorder(sorted(ops, key=waiting.__contains__), inputs)


def _bank(word: Operand) -> str:
    return word.bank if isinstance(word, Value) else ""


def pressure(ops: Sequence[Op], uses: Counter[Operand]) -> int:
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


def _for_vectors(ops: list[Op], uses: Counter[Operand], room: int) -> list[Op]:
    ordered = min(ops, _eagerly(ops, uses), key=lambda each: pressure(each, uses))
    if pressure(ordered, uses) > 2 * room:
        ordered = min(ordered, _on_demand(ops), key=lambda each: pressure(each, uses))
    vectors = Counter({word: n for word, n in uses.items() if _bank(word) == VECTOR_BANK})
    if pressure(ordered, vectors) > room:
        ordered = min(ordered, _level_by_level(ops), key=lambda each: pressure(each, vectors))
    return ordered


def lower_pressure(function: Function, core: CoreTarget) -> None:
    uses = flow.use_counts(function)
    for block in function.blocks:
        if pressure(block.ops, uses) <= len(core.convention.preserved):
            continue
        if block.has_vectors:
            block.ops = _for_vectors(block.ops, uses, len(core.convention.banks[VECTOR_BANK]))
        else:
            block.ops = min(block.ops, _on_demand(block.ops), key=lambda ops: pressure(ops, uses))
