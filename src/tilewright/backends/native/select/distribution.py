"""Splits a block that has more sums under way than there are accumulators.

Its stores are dealt into parts, and each part does all that its stores need. What several parts
need is loaded or rearranged again, which is far cheaper than to spill a sum.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import must_follow
from tilewright.backends.native.code import Block, Function, Op, Operand, Value
from tilewright.backends.native.select.order import pressure
from tilewright.backends.native.select.unrolling import cloned
from tilewright.backends.native.words import Builder
from tilewright.isa import CoreTarget
from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK

_MOST_PARTS = 4


def _gives(op: Op, bank: str) -> bool:
    return any(isinstance(result, Value) and result.bank == bank for result in op.results)


def _parts(ops: Sequence[Op], count: int) -> list[list[Op]]:
    """Each in the block's order. The last also has what no store needs."""
    inside, stores = set(ops), [op for op in ops if not op.is_pure]

    def inputs(op: Op) -> list[Op]:
        return [w.op for w in op.args if isinstance(w, Value) and w.op and w.op in inside]

    cuts = [len(stores) * n // count for n in range(count + 1)]
    cones = [set(flow.postorder(stores[cuts[n] : cuts[n + 1]], inputs)) for n in range(count)]
    cones[-1] |= inside.difference(*cones)
    return [[op for op in ops if op in cone] for cone in cones]


def _keeps_meaning(ops: Sequence[Op], parts: Sequence[Sequence[Op]]) -> bool:
    """No load may fall behind a store that could change what it reads."""
    position, stored = {op: n for n, op in enumerate(ops)}, list[Op]()
    for part in parts:
        for load, store in ((x, y) for x in part if x.is_pure for y in stored):
            if load.memory and store.memory and position[load] < position[store]:
                if must_follow(load.memory, store.memory):
                    return False
        stored += (op for op in part if not op.is_pure)
    return True


def _in_turn(parts: Sequence[Sequence[Op]]) -> list[Op]:
    b, done = Builder([]), set[Op]()
    for part in parts:
        own: dict[Operand, Operand] = {}
        for op in part:
            args = [own.get(word, word) for word in op.args]
            if op not in done:
                op.args = args
                b.ops.append(op)
            elif _gives(op, VECTOR_BANK):
                own.update(zip(op.results, cloned(b, op, args), strict=True))
        done.update(part)
    return b.ops


def _distribute(block: Block, sums: Counter[Operand], room: int) -> None:
    ops = block.ops[:-1]
    if any(op.effect or (op.memory and op.memory.volatile) for op in ops):
        return
    for count in range(2, _MOST_PARTS + 1):
        parts = _parts(ops, count)
        summing = [op for part in parts for op in part if _gives(op, ACCUMULATOR_BANK)]
        fits = len(summing) == len(set(summing)) and all(pressure(p, sums) <= room for p in parts)
        if fits and _keeps_meaning(ops, parts):
            block.ops[:-1] = _in_turn(parts)
            return


def distribute_sums(function: Function, core: CoreTarget) -> None:
    uses, room = flow.use_counts(function), len(core.convention.banks[ACCUMULATOR_BANK])
    sums = Counter[Operand](
        {w: n for w, n in uses.items() if isinstance(w, Value) and w.bank == ACCUMULATOR_BANK}
    )
    for block in function.blocks:
        if block.has_vectors and pressure(block.ops, sums) > room:
            _distribute(block, sums, room)
