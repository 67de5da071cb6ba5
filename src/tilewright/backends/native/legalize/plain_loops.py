"""Recognises the loops over integers that can be vectorised.

Such a loop is one block that counts up by one, walks through arrays element by element, and works
on each element alone, or folds them into one number. Floats stay scalar: the vector unit rounds
them differently.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.backends.native.legalize import intrinsics
from tilewright.llvmir import Block, Function, Instruction, Int, Value
from tilewright.llvmir.types import I1, I8, I32, I64, POINTER, Type
from tilewright.llvmir.values import natural

_ELEMENTWISE = ("add", "sub", "mul", "and", "or", "xor", "icmp", "select", "trunc", "zext", "sext")
_SHIFTS = ("shl", "lshr", "ashr")
_EXTREMES = ("smin", "smax", "umin", "umax")
_FOLDS = ("add", "and", "or", "xor", *_EXTREMES)
_FEWEST_ITERATIONS = 32


class Array(NamedTuple):
    """Its element in an iteration is that at the counter plus `offset`."""

    base: Value
    size: int
    offset: Value = Int(I32, 0)


class Reduction(NamedTuple):
    """`result` is what the phi becomes. Only it may be used after the loop."""

    operation: str
    start: Value
    result: Value


@dataclass
class PlainLoop:
    block: Block
    entry: str
    exit: str
    counter: Instruction
    start: Int
    bound: Value
    # By phi: the pointers that step through an array, and the numbers that are folded.
    pointers: dict[Instruction, Array] = field(default_factory=dict)
    reductions: dict[Instruction, Reduction] = field(default_factory=dict)
    # What is done on vectors, and the array of each access among that.
    work: list[Instruction] = field(default_factory=list)
    accesses: dict[Instruction, Array] = field(default_factory=dict)


def operation_of(instruction: Instruction) -> str:
    name = instruction.callee_name
    return intrinsics.plain_name(name) if name.startswith("llvm.") else instruction.opcode


def _is_lane(type_: Type) -> bool:
    return type_.kind == "int" and type_.bits in (1, 8, 16, 32)


class _Reader:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._made: dict[Value, Instruction] = {
            each.result: each for each in block.instructions if each.name
        }
        self._uses = Counter(word for each in block.instructions for word in each.operands)

    def _ends(self, phi: Instruction) -> tuple[Value, Instruction | None]:
        """Its first value, and what makes the next."""
        sources = {label == self._block.label: value for value, label in phi.incoming}
        return sources[False], self._made.get(sources[True])

    def _counted(self, counter: Instruction, test: Instruction) -> PlainLoop | None:
        (start, step), branch = self._ends(counter), self._block.terminator
        if not (step and isinstance(start, Int) and start.value >= 0 and start.type in (I32, I64)):
            return None
        if step.opcode != "add" or list(step.operands) != [counter.result, Int(start.type, 1)]:
            return None
        (tested, bound), ends = test.operands, test.predicate == "eq"
        if branch.targets[ends] != self._block.label or bound in self._made:
            return None
        if tested == counter.result and (last := natural(bound)) is not None:
            bound = Int(bound.type, last + 1)
        elif tested != step.result:
            return None
        (entry,) = set(counter.labels) - {self._block.label}
        return PlainLoop(self._block, entry, branch.targets[not ends], counter, start, bound)

    def _carries(self, loop: PlainLoop, phi: Instruction) -> bool:
        """Notes a phi that is a pointer into an array, or a reduction."""
        start, step = self._ends(phi)
        if step is None:
            return False
        if step.opcode == "getelementptr" and step.source_type == I8:
            size = natural(step.operands[-1]) if step.operands[0] == phi.result else None
            loop.pointers[phi] = Array(start, size or 0, Int(I32, -loop.start.value))
            return bool(size)
        operation, link = operation_of(step), phi.result
        for made in (each for each in self._block.instructions if each.opcode != "phi"):
            if link in made.operands:
                if operation_of(made) != operation or self._uses[link] != 1 or not made.name:
                    return False
                link = made.result
        loop.reductions[phi] = Reduction(operation, start, step.result)
        is_whole = link == step.result and self._uses[link] == 1
        return is_whole and operation in _FOLDS and _is_lane(phi.type) and phi.type != I1

    def _offset(self, loop: PlainLoop, index: Value) -> Value | None:
        """What must be added to the counter to give an index."""
        if index == loop.counter.result:
            return Int(I32, 0)
        made = self._made.get(index)
        if made and made.opcode == "trunc" and made.type == I32:
            return self._offset(loop, made.operands[0])
        if made and (made.opcode == "add" or "disjoint" in made.flags):
            for moving, steady in (made.operands, made.operands[::-1]):
                if steady not in self._made and self._offset(loop, moving) == Int(I32, 0):
                    return steady
        return None

    def _array(self, loop: PlainLoop, address: Value) -> Array | None:
        made = self._made.get(address)
        if made is None or made.opcode != "getelementptr":
            return loop.pointers.get(made) if made else None
        base, index, *further = made.operands
        offset = None if further or base in self._made else self._offset(loop, index)
        if offset is None or made.source_type is None or made.type != POINTER:
            return None
        return Array(base, made.source_type.size, offset)

    def _takes(self, loop: PlainLoop, each: Instruction, lanes: set[Value]) -> bool:
        operands = list(each.operands)
        if each.opcode in ("load", "store"):
            array = self._array(loop, operands.pop())
            lane = operands[0].type if operands else each.type
            if each.flags or not array or array.size != lane.size or lane == I1:
                return False
            loop.accesses[each] = array
        elif each.opcode in _SHIFTS:
            if operands[1] in self._made:
                return False
        elif operation_of(each) not in (*_ELEMENTWISE, *_EXTREMES, "abs"):
            return False
        if each.name and not _is_lane(each.type):
            return False
        return all(_is_lane(x.type) and (x in lanes or x not in self._made) for x in operands)

    def _work(self, loop: PlainLoop) -> list[Instruction]:
        """What the effects and the reductions need, but for their addresses."""
        needed = {each.result for each in loop.reductions.values()}
        found = []
        for each in reversed(self._block.instructions[:-1]):
            may_have_effects = not each.name or each.opcode in ("load", "call")
            if may_have_effects or (each.result in needed and each.opcode != "phi"):
                found.append(each)
                needed.update(each.operands[: -1 if each.opcode in ("load", "store") else None])
        return found[::-1]

    def read(self) -> PlainLoop | None:
        branch = self._block.terminator
        test = (
            self._made.get(branch.operands[0])
            if branch.opcode == "br" and branch.operands
            else None
        )
        phis = [each for each in self._block.instructions if each.opcode == "phi"]
        if not test or test.predicate not in ("eq", "slt", "ult") or test.opcode != "icmp":
            return None
        if any(len(phi.labels) != 2 for phi in phis):
            return None
        loop = next(filter(None, (self._counted(phi, test) for phi in phis)), None)
        if loop is None or not all(self._carries(loop, p) for p in phis if p is not loop.counter):
            return None
        lanes: set[Value] = {phi.result for phi in loop.reductions}
        loop.work = self._work(loop)
        for each in loop.work:
            if not self._takes(loop, each, lanes):
                return None
            lanes.update([each.result] if each.name else [])
        return loop if loop.accesses else None


def plain_loop(function: Function, block: Block) -> PlainLoop | None:
    loop = _Reader(block).read()
    if loop is None or (isinstance(loop.bound, Int) and loop.bound.value < _FEWEST_ITERATIONS):
        return None
    own: set[Value] = {each.result for each in block.instructions if each.name}
    own -= {each.result for each in loop.reductions.values()}
    outside = (
        each for other in function.blocks if other is not block for each in other.instructions
    )
    return loop if all(own.isdisjoint(each.operands) for each in outside) else None
