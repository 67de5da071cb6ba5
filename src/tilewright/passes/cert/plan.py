"""The steps of a job that is made from a sequence, while later ops can still change them.

CERT has no scratchpad, and cannot change a descriptor once it has written it. But it can add any
argument to a table first. So a scratchpad's words become arguments, after the sequence's own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.ir import Operation

from tilewright.formats import transaction as txn
from tilewright.formats.binary import WORD_MASK
from tilewright.ir import error
from tilewright.ir.builder import body_of, descendants
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.aiex import cert
from tilewright.target import control_code as facts

_LINE_WORDS = 4  # of program memory, where a block write must start at a line
_MOST_PATCHES = 256  # A product is made by repeated addition, within one page.
_HIGH_BITS = 0xFFFF


@dataclass
class Block:
    """Words for the uC's DMA to copy, and the arguments that are added to the second.

    Only the first `length` are copied, if that is set.
    """

    name: str
    address: int
    words: list[int]
    arguments: tuple[int, ...] = ()
    length: int | None = None

    def part(self, start: int, end: int, name: str) -> Block:
        arguments = () if start else self.arguments
        return Block(name, self.address + 4 * start, self.words[start:end], arguments)


@dataclass
class Sum:
    """A word of the array that is to hold a constant plus some arguments."""

    address: int
    constant: int
    arguments: tuple[int, ...]

    def steps(self) -> Iterator[Block | cert.InstructionOp]:
        """A patch makes the sum in a table's second word, so it arrives one word too far on."""
        address, words = self.address, [self.constant & WORD_MASK] * 2 + [0]
        yield cert.Read32Op(1, address + 4)
        yield Block("parameter", address, words, self.arguments, length=2)
        yield cert.Read32Op(0, address + 4)
        yield cert.Write32DOp(address, 0, value_is_reg=True)
        yield cert.Write32DOp(address + 4, 1, value_is_reg=True)
        yield cert.MaskWrite32Op(address, 3, 0)


Plan = list[tuple[Operation, Block | Sum | cert.InstructionOp]]


def first_parameter(sequence: aie.RuntimeSequenceOp) -> int:
    """The argument that stands for the first word of a lowered sequence's scratchpad."""
    patched = (op.arg_idx + 1 for op in descendants(sequence, aiex.NpuAddressPatchOp))
    return max([len(body_of(sequence).args), *patched])


def split(block: Block) -> list[Block]:
    """Into halves, and those into halves, until each fits a page."""
    total = len(block.words)
    if 4 * total < facts.FULL_PAGE_BYTES:
        return [block] if total else []
    half = total // 2 // _LINE_WORDS * _LINE_WORDS
    halves = enumerate(((0, half), (half, total)))
    return [
        part for n, ends in halves for part in split(block.part(*ends, f"{block.name}_split_{n}"))
    ]


def _descriptor(plan: Plan, address: int) -> Block | None:
    """Of the blocks that end the plan, the one whose second word goes to `address`, once cut so."""
    for position in reversed(range(len(plan))):
        origin, block = plan[position]
        if not isinstance(block, Block):
            break
        start, rest = divmod(address - 4 - block.address, 4)
        if not rest and 0 <= start < len(block.words) - 2:
            tail = block.part(start, len(block.words), block.name)
            head = [(origin, block.part(0, start, block.name))] if start else []
            plan[position : position + 1] = [*head, (origin, tail)]
            return tail
    return None


def add_patch(plan: Plan, op: Operation, patch: txn.AddressPatch) -> None:
    """The address goes into the descriptor before that is written, and not afterwards."""
    if patch.argument >= facts.ARGUMENTS:
        raise error(op, f"argument {patch.argument} is past the last, {facts.ARGUMENTS - 1}")
    if (block := _descriptor(plan, patch.address)) is None:
        raise error(op, "in control code, a patch must follow the block write of its descriptor")
    block.arguments, block.words[1] = (patch.argument,), patch.offset


def add_parameter(plan: Plan, op: Operation, update: txn.UpdateRegister, first: int) -> None:
    times, constant = 1, update.argument
    if update.function == txn.UpdateFunction.MUL:
        times, constant = update.argument, 0
    elif update.function == txn.UpdateFunction.DECR:
        constant = -constant
    if not 0 <= times <= _MOST_PATCHES:
        raise error(op, f"control code can multiply a parameter only by 0 to {_MOST_PATCHES}")
    arguments = (first + update.index,) * times
    if block := _descriptor(plan, update.address):
        total = ((block.words[2] & _HIGH_BITS) << 32 | block.words[1]) + constant
        block.words[1] = total & WORD_MASK
        block.words[2] = block.words[2] & ~_HIGH_BITS | total >> 32 & _HIGH_BITS
        block.arguments += arguments
    elif held := _held(plan, update.address):
        total, arguments = (held.constant & ~3) + constant, held.arguments + arguments
        plan.append((op, replace(held, constant=total, arguments=arguments)))
    else:
        message = "control code can add a parameter only to a word whose value it knows"
        raise error(op, message, help="write the word earlier in this sequence")


def _held(plan: Plan, address: int) -> Sum | None:
    for _, step in reversed(plan):
        if isinstance(step, Block):
            word, rest = divmod(address - step.address, 4)
            if not rest and 0 <= word < len(step.words):
                return None if step.arguments else Sum(address, step.words[word], ())
        elif isinstance(step, cert.LoadPdiOp | cert.PreemptOp):
            break
        elif isinstance(step, Sum) and step.address == address:
            return step
        elif isinstance(step, cert.Write32Op | cert.MaskWrite32Op) and step.address == address:
            return Sum(address, step.value, ()) if isinstance(step, cert.Write32Op) else None
    return None
