"""Prepares a function's loops for their checks, which are branches.

Together at the start of a block, the checks leave its work in one piece for the compiler.
"""

from __future__ import annotations

from collections.abc import Iterable

from tilewright.llvmir import Block, Function, Instruction, Value

_ADDRESS_ARITHMETIC = ("getelementptr", "add", "sub", "mul", "shl", "or", "and", "sext", "zext")


def blocks_in_loops(function: Function) -> list[Block]:
    """Those that lie between a branch back and its target."""
    blocks = function.blocks
    index = {block.label: n for n, block in enumerate(blocks)}
    found, reach = [], len(blocks)
    for n, block in reversed(list(enumerate(blocks))):
        reach = min([reach, *(index[to] for to in block.terminator.targets if index[to] <= n)])
        if reach <= n:
            found.append(block)
    return found


def put_addresses_first(
    function: Function, blocks: Iterable[Block]
) -> dict[Block, list[Instruction]]:
    """Moves what needs no memory to the start of each block, and returns the rest of each."""
    rests: dict[Block, list[Instruction]] = {}
    renamed: dict[Value, Value] = {}
    for block in blocks:
        early: list[Instruction] = []
        late = rests[block] = []
        waiting: set[Value] = set()
        for each in block.instructions:
            is_address = each.opcode in _ADDRESS_ARITHMETIC and not each.type.is_vector
            if each.opcode != "phi" and not (is_address and waiting.isdisjoint(each.operands)):
                late.append(each)
                waiting.update([each.result] if each.name else [])
                continue
            early.append(each)
            if late and (old := each.result).name.isdigit():  # LLVM wants numbers in order.
                each.name = f"tw.moved.{old.name}"
                renamed[old] = each.result
        block.instructions = early + late
    for each in function.instructions() if renamed else ():
        each.operands = [renamed.get(operand, operand) for operand in each.operands]
    return rests
