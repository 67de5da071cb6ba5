"""Recognises the loops over integers that can be vectorised.

Such a loop is one block with a count, walks through arrays element by element, all upward or all
downward, and works on each element alone or with its forerunners, or folds them into one number.
Floats stay scalar: the vector unit rounds them differently.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.backends.native.legalize import intrinsics
from tilewright.backends.native.legalize.inductions import Ending, Inductions
from tilewright.llvmir import Block, Function, Instruction, Value
from tilewright.llvmir.types import I1, Type
from tilewright.llvmir.values import natural

_ELEMENTWISE = ("add", "sub", "mul", "and", "or", "xor", "icmp", "select", "trunc", "zext", "sext")
SHIFTS = ("shl", "lshr", "ashr")
SATURATING = ("sadd.sat", "ssub.sat", "uadd.sat", "usub.sat")
_EXTREMES = ("smin", "smax", "umin", "umax")
_FOLDS = ("add", "and", "or", "xor", *_EXTREMES)
_FEWEST_ITERATIONS = 32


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
    inductions: Inductions
    ending: Ending
    # By phi: the numbers that are folded, and those that hold a value of the last iteration.
    reductions: dict[Instruction, Reduction] = field(default_factory=dict)
    delays: list[Instruction] = field(default_factory=list)
    # What is done on vectors, and by how many bytes each access among that moves.
    work: list[Instruction] = field(default_factory=list)
    strides: dict[Instruction, int] = field(default_factory=dict)


def operation_of(instruction: Instruction) -> str:
    name = instruction.callee_name
    return intrinsics.plain_name(name) if name.startswith("llvm.") else instruction.opcode


def _is_lane(type_: Type) -> bool:
    return type_.kind == "int" and type_.bits in (1, 8, 16, 32)


def _reduction(loop: PlainLoop, phi: Instruction) -> Reduction | None:
    start, result = loop.inductions.ends(phi)
    if (last := loop.inductions.made.get(result)) is None:
        return None
    uses = Counter(word for each in loop.block.instructions for word in each.operands)
    operation, link = operation_of(last), phi.result
    for made in (each for each in loop.block.instructions if each.opcode != "phi"):
        if link in made.operands:
            if operation_of(made) != operation or uses[link] != 1 or not made.name:
                return None
            link = made.result
    is_whole = link == result and uses[link] == 1 and link != phi.result
    return Reduction(operation, start, result) if is_whole and operation in _FOLDS else None


def _is_counted(loop: PlainLoop, value: Value) -> bool:
    """Whether its lanes follow from the loop's counters alone."""
    return value.type != I1 and loop.inductions.slope(value) is not None


def _takes(loop: PlainLoop, each: Instruction, lanes: set[Value]) -> bool:
    operands, operation = list(each.operands), operation_of(each)
    if operation in ("load", "store"):
        stride = loop.inductions.slope(operands.pop())
        lane = operands[0].type if operands else each.type
        if each.flags or not stride or not _is_lane(lane) or 8 * abs(stride) != lane.bits:
            return False
        loop.strides[each] = stride
    elif operation in SHIFTS:
        if operands[1] in loop.inductions.made:
            return False
    elif operation == "sdiv":
        if (natural(operands[1]) or 0).bit_count() != 1:
            return False
    elif operation in SATURATING:
        if each.type.bits == 32:
            return False
    elif operation not in (*_ELEMENTWISE, *_EXTREMES, "abs"):
        return False
    if each.name and not _is_lane(each.type):
        return False
    return all(
        _is_lane(x.type) and (x in lanes or x not in loop.inductions.made or _is_counted(loop, x))
        for x in operands
    )


def _work(loop: PlainLoop) -> list[Instruction]:
    """What the effects and the carried numbers need, but for addresses and counters."""
    needed = {loop.inductions.ends(phi)[1] for phi in (*loop.reductions, *loop.delays)}
    found = []
    for each in reversed(loop.block.instructions[:-1]):
        may_have_effects = not each.name or each.opcode in ("load", "call")
        is_needed = each.name and each.result in needed and not _is_counted(loop, each.result)
        if may_have_effects or (is_needed and each.opcode != "phi"):
            found.append(each)
            needed.update(each.operands[: -1 if each.opcode in ("load", "store") else None])
    return found[::-1]


def _has_plain_work(loop: PlainLoop) -> bool:
    lanes: set[Value] = {phi.result for phi in loop.reductions}
    for each in loop.work:
        if not _takes(loop, each, lanes):
            return False
        lanes.update([each.result] if each.name else [])
        for _ in loop.delays:  # One may follow another.
            lanes.update(p.result for p in loop.delays if loop.inductions.ends(p)[1] in lanes)
    upward = {stride > 0 for stride in loop.strides.values()}
    if not lanes.issuperset(phi.result for phi in loop.delays):
        return False
    return upward == {True} or (upward == {False} and not loop.delays)


def _read(block: Block) -> PlainLoop | None:
    phis = [each for each in block.instructions if each.opcode == "phi"]
    if not phis or any(len(phi.labels) != 2 for phi in phis):
        return None
    inductions = Inductions(block)
    if (ending := inductions.ending()) is None:
        return None
    if (count := inductions.known_count(ending)) is not None and count < _FEWEST_ITERATIONS:
        return None
    (entry,) = set(phis[0].labels) - {block.label}
    (exit_,) = set(block.terminator.targets) - {block.label}
    loop = PlainLoop(block, entry, exit_, inductions, ending)
    for phi in (each for each in phis if each not in inductions.steps):
        if not _is_lane(phi.type) or phi.type == I1:
            return None
        if reduction := _reduction(loop, phi):
            loop.reductions[phi] = reduction
        else:
            loop.delays.append(phi)
    loop.work = _work(loop)
    return loop if _has_plain_work(loop) else None


def plain_loop(function: Function, block: Block) -> PlainLoop | None:
    if len(set(block.terminator.targets)) != 2 or (loop := _read(block)) is None:
        return None
    own = loop.inductions.made.keys() - {each.result for each in loop.reductions.values()}
    outside = (
        each for other in function.blocks if other is not block for each in other.instructions
    )
    return loop if all(own.isdisjoint(each.operands) for each in outside) else None
