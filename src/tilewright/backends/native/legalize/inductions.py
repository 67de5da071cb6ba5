"""The values of a one-block loop that grow by a constant in each iteration, and its count.

All is reckoned modulo 2^32, as addresses are.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tilewright.backends.native.code import signed
from tilewright.llvmir import Block, Builder, Instruction, Int, Value
from tilewright.llvmir.types import I8, I32, POINTER

# What a relation becomes when it is false, and when its operands change places.
_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


class Ending(NamedTuple):
    """The loop goes on while `tested`, which grows by `step`, is in the relation to `bound`."""

    tested: Value
    step: int
    relation: str
    bound: Value


def _changed(predicate: str, table: dict[str, str]) -> str:
    return predicate[:-2] + table.get(predicate[-2:], predicate[-2:])


def _word(b: Builder, value: Value) -> Value:
    if isinstance(value, Int):
        return Int(I32, signed(value.value))
    if value.type == I32:
        return value
    return b.cast("ptrtoint" if value.type == POINTER else "trunc", value, I32)


class Inductions:
    def __init__(self, block: Block) -> None:
        self._block = block
        self.made: dict[Value, Instruction] = {
            each.result: each for each in block.instructions if each.name
        }
        self.steps: dict[Instruction, int] = {}
        self._slopes: dict[Value, int | None] = {}
        for phi in (each for each in block.instructions if each.opcode == "phi"):
            if step := self._offset(self.ends(phi)[1], phi.result):
                self.steps[phi] = step

    def ends(self, phi: Instruction) -> tuple[Value, Value]:
        """Its first value, and its next."""
        sources = {label == self._block.label: value for value, label in phi.incoming}
        return sources[False], sources[True]

    def _offset(self, value: Value, origin: Value) -> int | None:
        made = self.made.get(value)
        if not made or len(made.operands) != 2 or made.operands[0] != origin:
            return None
        if not isinstance(by := made.operands[1], Int):
            return None
        if made.opcode == "getelementptr" and made.source_type:
            return signed(by.value * made.source_type.size)
        return signed(by.value) if made.opcode == "add" and by.type.bits in (32, 64) else None

    def slope(self, value: Value) -> int | None:
        """By how much it grows, if by a constant."""
        if value not in self._slopes:
            self._slopes[value] = self._slope(self.made[value]) if value in self.made else 0
        return self._slopes[value]

    def _slope(self, made: Instruction) -> int | None:
        opcode, last = made.opcode, made.operands[-1] if made.operands else None
        if opcode == "phi" or made.type.is_vector:
            return self.steps.get(made)
        slopes = [slope for each in made.operands if (slope := self.slope(each)) is not None]
        if len(slopes) < len(made.operands):
            return None
        if opcode == "add" or (opcode == "or" and "disjoint" in made.flags):
            return sum(slopes)
        if opcode == "sub":
            return slopes[0] - slopes[1]
        if opcode in ("mul", "shl") and isinstance(last, Int):
            return slopes[0] * (last.value if opcode == "mul" else 1 << last.value % 64)
        if opcode == "trunc" or (opcode in ("sext", "zext") and last and last.type == I32):
            return slopes[0]
        if opcode == "getelementptr" and (over := made.source_type):
            total = slopes[0] + slopes[1] * over.size if len(slopes) > 1 else None
            for slope in slopes[2:]:
                if total is None or over.kind != "array":
                    return None
                over = over.element
                total += slope * over.size
            is_wide = all(each.type.bits >= 32 for each in made.operands[1:])
            return total if is_wide else None
        return None

    def ending(self) -> Ending | None:
        branch = self._block.terminator
        test = self.made.get(branch.operands[0]) if branch.operands else None
        if branch.opcode != "br" or not test or test.opcode != "icmp":
            return None
        (tested, bound), relation = test.operands, test.predicate
        if branch.targets[0] != self._block.label:
            relation = _changed(relation, _NEGATED)
        if bound in self.made:
            tested, bound, relation = bound, tested, _changed(relation, _MIRRORED)
        step = self.slope(tested)
        if not step or bound in self.made or abs(step).bit_count() != 1:
            return None
        is_word = tested.type == POINTER or tested.type.bits in (32, 64)
        leads_to_bound = relation[-2:] in ("ne", "lt" if step > 0 else "gt")
        return Ending(tested, step, relation, bound) if is_word and leads_to_bound else None

    def known_count(self, ending: Ending) -> int | None:
        """How many iterations there are, if constants tell."""
        first, bound = self.known_first(ending.tested), ending.bound
        if first is None or not isinstance(bound, Int):
            return None
        return (bound.value - first) // ending.step + 1

    def known_first(self, value: Value) -> int | None:
        """What a counter, or one plus a constant, is in the first iteration."""
        made = self.made.get(value)
        if made in self.steps:
            return self.known_first(self.ends(made)[0])
        if made and (made.opcode == "add" or "disjoint" in made.flags):
            x, y = map(self.known_first, made.operands)
            return None if x is None or y is None else x + y
        return value.value if isinstance(value, Int) else None

    def first(self, b: Builder) -> Callable[[Value], Value]:
        """Gives what a value with a slope is in the first iteration, by new instructions."""
        known: dict[Value, Value] = {phi.result: self.ends(phi)[0] for phi in self.steps}

        def first(value: Value) -> Value:
            if value in self.made and value not in known:
                operands = [*map(first, self.made[value].operands)]
                known[value] = b.insert(replace(self.made[value], operands=operands, flags=()))
            return known.get(value, value)

        return first


def count_of(b: Builder, ending: Ending, start: Value) -> tuple[Value, Value]:
    """How often a loop runs if it first tests `start`, and whether that is more than once."""
    low, high = (_word(b, each) for each in (start, ending.bound)[:: 1 if ending.step > 0 else -1])
    size, distance = abs(ending.step), b.op("sub", high, low)
    steps = b.op("ashr", b.op("add", distance, Int(I32, size - 1)), Int(I32, size.bit_length() - 1))
    return b.op("add", steps, Int(I32, 1)), b.icmp(ending.relation, start, ending.bound)


def advanced(b: Builder, start: Value, slope: int, iterations: Value) -> Value:
    change = b.op("mul", iterations, Int(I32, signed(slope)))
    if start.type == POINTER:
        return b.element_address(I8, start, change)
    if start.type != I32:
        change = b.cast("sext" if start.type.bits > 32 else "trunc", change, start.type)
    return b.op("add", start, change)
