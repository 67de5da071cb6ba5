"""Finds the loops whose 64-bit counter never leaves its low word.

A core's body counts in 64 bits, and only a test of 32 bits can become a hardware loop.
"""

from __future__ import annotations

from collections.abc import Mapping

from tilewright.llvmir import Block, Function, Instruction, Local, Value
from tilewright.llvmir.types import I32, I64
from tilewright.llvmir.values import natural

#: Marks such a test in a loop that has since been given another start within its range.
SHORT = "tw.short"
_Definitions = Mapping[Value, Instruction]


def _increment(add: Instruction | None) -> tuple[Value, int] | None:
    """The value that an instruction adds a positive constant to, and the constant."""
    if add and add.opcode == "add" and (by := natural(add.operands[1])):
        return add.operands[0], by
    return None


def _fits_word(bound: Instruction | None, relation: str) -> bool:
    """Whether a bound is an extended word, which the relation reads rightly without the rest."""
    if not bound or bound.opcode not in ("sext", "zext") or bound.operands[0].type != I32:
        return False
    return "nneg" in bound.flags or (relation, bound.opcode) not in (
        ("slt", "zext"),
        ("ult", "sext"),
    )


def _stays_short(
    latch: Block, test: Instruction, made: _Definitions, homes: Mapping[Instruction, str]
) -> bool:
    relation, (tested, bound) = test.predicate, test.operands
    if relation not in ("eq", "ne", "slt", "ult") or tested.type != I64:
        return False
    counter, ahead = _increment(made.get(tested)) or (tested, 0)
    phi = made.get(counter)
    if phi is None or phi.opcode != "phi" or latch.label not in phi.labels:
        return False
    starts = {label: value for value, label in phi.incoming}
    stepped, by = _increment(made.get(starts.pop(latch.label))) or (None, 0)
    firsts = [n + ahead for n in map(natural, starts.values()) if n is not None]
    if stepped != counter or len(firsts) < len(starts):
        return False
    if homes[phi] != latch.terminator.targets[relation == "eq"]:
        return False  # The loop does not end at the bound.
    if max(firsts, default=0) + by >= 1 << 31:
        return False
    if (limit := natural(bound)) is None:
        return by == 1 and isinstance(bound, Local) and _fits_word(made.get(bound), relation)
    hits_bound = all(limit in range(first, limit + 1, by) for first in firsts)
    return limit + by < 1 << 31 and (hits_bound or relation.endswith("lt"))


def short_tests(function: Function) -> set[Instruction]:
    """The comparisons that end such loops."""
    made = function.definitions()
    homes = {each: block.label for block in function.blocks for each in block.instructions}
    found = set()
    for block in function.blocks:
        end = block.terminator
        test = made.get(end.operands[0]) if end.opcode == "br" and len({*end.targets}) > 1 else None
        if test and test.opcode == "icmp":
            if SHORT in test.attachments or _stays_short(block, test, made, homes):
                found.add(test)
    return found
