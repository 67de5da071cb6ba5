"""Plans scalarisation: which long vectors lie in memory, and which are computed in place.

A vector is *fused* if whoever needs one of its lanes can just compute it. Any other gets a home on
the stack, and a loop that fills it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from tilewright import llvmir
from tilewright.backends.native.legalize import intrinsics
from tilewright.llvmir import Aggregate, Instruction, Local, Splat, Value
from tilewright.llvmir.instructions import BINARY, CASTS, COMPARISONS
from tilewright.llvmir.types import Type, integer, vector
from tilewright.llvmir.values import natural

_FEWEST_LANES = 8
_ELEMENTWISE = frozenset([*BINARY, *CASTS, *COMPARISONS, "fneg", "select", "freeze"]) - {"bitcast"}
# These cost so little that every reader may repeat them.
_CHEAP = ("load", "view", "shuffle", "trunc", "zext", "sext", "bitcast", "freeze")


def is_long(type_: Type) -> bool:
    return type_.is_vector and type_.count >= _FEWEST_LANES


def in_memory(type_: Type) -> Type:
    """A vector as it lies in its home, where each lane takes a power of two of bytes."""
    bits = type_.element.bits
    whole = max(8, 1 << (bits - 1).bit_length())
    return type_ if whole == bits else vector(type_.count, integer(whole))


@dataclass(eq=False)
class Step:
    """An instruction. `kind` says how its lanes are found, and is empty if it takes whole vectors.

    `operands` are its vectors alone. `readers` are the steps in whose loops its value is read.
    """

    instruction: Instruction
    block: str
    position: int
    kind: str
    operands: list[Value]
    mask: list[int] = field(default_factory=list)
    fused: bool = False
    readers: set[Step] = field(default_factory=set)

    @property
    def type(self) -> Type:
        return self.instruction.type

    @property
    def needs_homes(self) -> bool:
        if self.kind == "shuffle":
            return len({index // self.operands[0].type.count for index in self.mask}) > 1
        return self.kind in ("", "view", "store", "phi")


def _mask(mask: Value) -> list[int]:
    """A lane that may be anything repeats another."""
    numbers = [*map(natural, mask.operands if isinstance(mask, Aggregate | Splat) else [mask])]
    filler = next((number for number in numbers if number is not None), 0)
    return [filler if n is None else n for n in numbers] * (mask.type.count // len(numbers))


def _kind(instruction: Instruction, operands: list[Value]) -> str:
    opcode, callee = instruction.opcode, instruction.callee_name
    ends = [t for t in (instruction.type, *(v.type for v in operands[:1])) if t.is_vector]
    is_packed = all(in_memory(each) == each for each in ends)
    if opcode in _ELEMENTWISE:
        return "each"
    if opcode == "bitcast":
        if not ends or (len(ends) == 2 and ends[0].count == ends[1].count):
            return "each"
        return "view" if is_packed and len(ends) == 2 and all(map(is_long, ends)) else ""
    if opcode in ("load", "store"):
        return opcode if is_packed and "volatile" not in instruction.flags else ""
    if callee.startswith("llvm."):
        name = intrinsics.plain_name(callee)
        return "reduce" if name.startswith("vector.reduce.") else "each" * intrinsics.is_known(name)
    kinds = {"shufflevector": "shuffle", "insertelement": "insert", "extractelement": "extract"}
    return "phi" if opcode == "phi" else kinds.get(opcode, "")


def _step(instruction: Instruction, block: str, position: int) -> Step:
    operands = [each for each in instruction.operands if each.type.is_vector]
    step = Step(instruction, block, position, _kind(instruction, operands), operands)
    if step.kind == "shuffle":
        step.mask = _mask(operands.pop())
    return step


def _can_fuse(step: Step, users: list[Step], barrier: int) -> bool:
    """`barrier` is the position of the first step that this one cannot be moved past."""
    if step.kind in ("", "phi") or any(u.needs_homes or u.block != step.block for u in users):
        return False
    if any(reader.position > barrier for reader in step.readers):
        return False
    is_first_lane = step.kind == "insert" and not isinstance(step.operands[0], Local)
    if is_first_lane or step.kind in _CHEAP or step.instruction.opcode in _CHEAP:
        return True
    # A shuffle asks for another lane, which would compute it again.
    is_reordered = any(user.kind == "shuffle" for user in users)
    is_unrolled = any(r.kind == "shuffle" and not is_long(r.type) for r in step.readers)
    return len(step.readers) <= 1 and not is_unrolled and not (is_reordered and len(users) > 1)


def plan(function: llvmir.Function) -> dict[str, list[Step]]:
    """The steps of each block."""
    blocks = {
        block.label: [_step(each, block.label, n) for n, each in enumerate(block.instructions)]
        for block in function.blocks
    }
    users: dict[Value, list[Step]] = defaultdict(list)
    for step in (step for block in blocks.values() for step in block):
        for value in dict.fromkeys(step.operands):
            users[value].append(step)
    for block in blocks.values():
        # A call may change the rounding mode, and a store what a load finds.
        next_call = next_write = len(block)
        for step in reversed(block):
            if is_long(step.type) and step.instruction.name:
                own = users[step.instruction.result]
                step.readers = {r for user in own for r in (user.readers if user.fused else [user])}
                step.fused = _can_fuse(step, own, next_write if step.kind == "load" else next_call)
            if step.instruction.opcode == "call" and not step.kind:
                next_call = next_write = step.position
            elif step.instruction.opcode == "store":
                next_write = step.position
    return blocks
