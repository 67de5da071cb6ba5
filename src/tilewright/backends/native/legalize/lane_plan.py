"""For loops over lanes: decides which long vectors lie in memory, and which are computed in place.

A vector is *fused* if whoever needs one of its lanes can just compute it. Any other gets a home on
the stack, and a loop that fills it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.backends.native.legalize import arithmetic, intrinsics
from tilewright.llvmir import reader
from tilewright.llvmir.reader import Instruction

_FEWEST_LANES = 8
VECTOR = re.compile(r"<(\d+) x (\w+)>")
VALUE = rf"%{reader.NAME}|poison|undef|zeroinitializer|splat \([^)]*\)|<[^<>]*>"
OPERAND = re.compile(rf"(<\d+ x \w+>)(?: noundef| \w+\([^)]*\))* ({VALUE})")
_ELEMENTWISE = (*arithmetic.BINARY, *arithmetic.CASTS, "fneg", "icmp", "fcmp", "select", "freeze")
# These cost so little that every reader may repeat them.
_CHEAP = ("load", "view", "shuffle", "trunc", "zext", "sext", "bitcast", "freeze")


class Shape(NamedTuple):
    lanes: int
    element: str

    @classmethod
    def of(cls, type_: str) -> Shape:
        match = VECTOR.fullmatch(type_)
        return cls(int(match[1]), match[2]) if match else cls(0, type_)

    @property
    def bits(self) -> int:
        return 32 if self.element == "ptr" else reader.type_bits(self.element) or 0

    @property
    def cell(self) -> str:
        """The type of a lane in memory."""
        whole = max(8, 1 << (self.bits - 1).bit_length())
        return self.element if whole == self.bits else f"i{whole}"

    @property
    def size(self) -> int:
        return self.lanes * Shape(1, self.cell).bits // 8

    @property
    def is_long(self) -> bool:
        return self.lanes >= _FEWEST_LANES

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>"


@dataclass(eq=False)
class Step:
    """An instruction. `kind` says how its lanes are found, and is empty if it takes whole vectors.

    `readers` are the steps in whose loops its value is read.
    """

    instruction: Instruction
    block: str
    position: int
    kind: str
    shape: Shape
    operands: list[tuple[Shape, str]]
    mask: list[int] = field(default_factory=list)
    fused: bool = False
    readers: set[Step] = field(default_factory=set)

    @property
    def needs_homes(self) -> bool:
        if self.kind == "shuffle":
            return len({index // self.operands[0][0].lanes for index in self.mask}) > 1
        return self.kind in ("", "view", "store", "phi")


def _mask(shape: Shape, value: str) -> list[int]:
    """A lane that may be anything repeats another."""
    items = reader.split_commas(value[1:-1]) if value.startswith("<") else [value.strip(")")]
    numbers = [int(last) if (last := item.split()[-1]).isdigit() else None for item in items]
    filler = next((number for number in numbers if number is not None), 0)
    return [filler if n is None else n for n in numbers] * (shape.lanes // len(numbers))


def _member_shape(instruction: Instruction) -> Shape:
    whole, *indices = instruction.operands
    type_ = whole.removesuffix(reader.value_in(whole)).strip()
    for index in indices:
        members = reader.split_commas(type_[1:-1])
        type_ = members[int(index)] if type_[0] == "{" else type_[1:-1].partition(" x ")[2]
    return Shape.of(type_)


def _result_shape(instruction: Instruction, operands: list[tuple[Shape, str]]) -> Shape:
    text, opcode = instruction.text, instruction.opcode
    if opcode in (*arithmetic.CASTS, "bitcast"):
        return Shape.of(text.rpartition(" to ")[2])
    if opcode in ("call", "load", "phi"):
        head = re.split(r" [@%]|, ptr| \[ ", text)[0]
        return Shape.of(head[head.rfind("<") :])
    if opcode == "extractvalue":
        return _member_shape(instruction)
    if not operands or opcode in ("extractelement", "store", "ret", "insertvalue"):
        return Shape(0, "")
    if opcode == "getelementptr":
        return Shape(operands[0][0].lanes, "ptr")
    if opcode == "shufflevector":
        return Shape(operands[2][0].lanes, operands[0][0].element)
    return Shape(operands[0][0].lanes, "i1") if opcode.endswith("cmp") else operands[-1][0]


def _kind(instruction: Instruction, shape: Shape, operands: list[tuple[Shape, str]]) -> str:
    opcode, name = instruction.opcode, intrinsics.plain_name(instruction.callee or "")
    is_intrinsic = (instruction.callee or "").startswith("llvm.")
    source = operands[0][0] if operands else Shape(0, "")
    is_packed = all(each.cell == each.element for each in (shape, source) if each.lanes)
    if opcode in _ELEMENTWISE or (opcode == "bitcast" and source.lanes == shape.lanes):
        return "each"
    if opcode == "bitcast":
        return "view" if is_packed and shape.is_long and source.is_long else ""
    if opcode in ("load", "store"):
        return opcode if is_packed and " volatile " not in instruction.text else ""
    if is_intrinsic:
        return "reduce" if name.startswith("vector.reduce.") else "each" * intrinsics.is_known(name)
    kinds = {"shufflevector": "shuffle", "insertelement": "insert", "extractelement": "extract"}
    return "phi" if opcode == "phi" else kinds.get(opcode, "")


def _step(instruction: Instruction, block: str, position: int) -> Step:
    text = instruction.text
    operands = [(Shape.of(type_), value) for type_, value in OPERAND.findall(text)]
    if instruction.opcode in (*arithmetic.BINARY, "icmp", "fcmp") and operands:
        operands.append((operands[0][0], instruction.operands[-1]))
    shape = _result_shape(instruction, operands)
    step = Step(instruction, block, position, _kind(instruction, shape, operands), shape, operands)
    if step.kind == "shuffle":
        step.mask = _mask(*operands.pop())
    if step.kind == "phi":
        step.operands = [(shape, value) for value, _ in incoming(instruction)]
    return step


def incoming(phi: Instruction) -> list[tuple[str, str]]:
    pairs = (reader.split_commas(part[part.index("[ ") + 1 : -1]) for part in phi.operands)
    return [(value, label) for value, label in pairs]


def _is_barrier(step: Step, moved: Step) -> bool:
    """A call may change the rounding mode, and a store what a load finds."""
    is_call = step.instruction.opcode == "call" and not step.kind
    return is_call or (moved.kind == "load" and step.instruction.opcode == "store")


def _can_fuse(step: Step, users: list[Step], block: list[Step]) -> bool:
    if step.kind in ("", "phi") or any(u.needs_homes or u.block != step.block for u in users):
        return False
    last = max((reader.position for reader in step.readers), default=step.position)
    if any(_is_barrier(other, step) for other in block[step.position + 1 : last]):
        return False
    is_first_lane = step.kind == "insert" and not step.operands[0][1].startswith("%")
    if is_first_lane or step.kind in _CHEAP or step.instruction.opcode in _CHEAP:
        return True
    # A shuffle asks for another lane, which would compute it again.
    is_reordered = any(user.kind == "shuffle" for user in users)
    is_unrolled = any(r.kind == "shuffle" and not r.shape.is_long for r in step.readers)
    return len(step.readers) <= 1 and not is_unrolled and not (is_reordered and len(users) > 1)


def plan(function: reader.Function) -> dict[str, list[Step]]:
    """The steps of each block."""
    blocks = {
        block.label: [_step(each, block.label, n) for n, each in enumerate(block.instructions)]
        for block in function.blocks
    }
    users: dict[str, list[Step]] = defaultdict(list)
    for step in (step for block in blocks.values() for step in block):
        for value in dict.fromkeys(value for _, value in step.operands):
            users[value].append(step)
    for block in blocks.values():
        for step in reversed(block):
            if step.shape.is_long:
                own = users[step.instruction.result or ""]
                step.readers = {r for user in own for r in (user.readers if user.fused else [user])}
                step.fused = _can_fuse(step, own, block)
    return blocks
