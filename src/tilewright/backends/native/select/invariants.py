"""Moves out of a vector loop what is the same in each iteration.

LLVM has done so for its own instructions. This is for those that legalisation made, such as
broadcasts and constants, and for conversions, which LLVM must take to read memory.
"""

from __future__ import annotations

from collections import Counter

from tilewright.backends.native.code import Function, Op, Value
from tilewright.backends.native.select.loops import defined_in, simple_loops
from tilewright.isa import CoreTarget
from tilewright.isa.convention import ACCUMULATOR_BANK, GENERAL_BANK, VECTOR_BANK

# The part of each bank that may be given to such values, the loop's own invariants included.
_SHARES = {VECTOR_BANK: 0.6, ACCUMULATOR_BANK: 0.25, GENERAL_BANK: 0.6}


def _can_move(op: Op, modes_change: bool) -> bool:
    if not op.is_pure or (op.reads_modes and modes_change) or not op.args:
        return False
    return op.memory is None or op.memory.is_constant


def hoist_invariants(function: Function, core: CoreTarget) -> None:
    room = {bank: share * len(core.convention.banks[bank]) for bank, share in _SHARES.items()}
    for loop in simple_loops(function):
        block = loop.header
        if len(loop.blocks) > 1 or not block.has_vectors:
            continue
        varying = defined_in(loop)
        modes_change = any(op.code == "set_control" for op in block.ops)
        uses = Counter(word for op in block.ops for word in op.args if isinstance(word, Value))
        moved: dict[Op, None] = {}
        for op in block.ops:
            if not (_can_move(op, modes_change) and varying.isdisjoint(op.args)):
                continue
            left = uses - Counter(word for word in op.args if isinstance(word, Value))
            held = Counter(v.bank for v in left if v not in varying or v in op.results)
            grown = {each.bank for each in op.results if isinstance(each, Value)}
            if all(held[bank] <= room.get(bank, held[bank]) for bank in grown):
                moved[op], uses = None, left
                varying -= set(op.results)
        loop.entries[0].ops[-1:-1] = moved
        block.ops = [op for op in block.ops if op not in moved]
