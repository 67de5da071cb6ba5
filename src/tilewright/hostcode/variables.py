"""Finds the locals that need no checks, and so can live in the host's registers.

They are set at the function's start, and then only loaded and stored as what they hold. A FIFO's
counts in a core's body are such.
"""

from __future__ import annotations

from itertools import pairwise

from tilewright.hostcode.provenance import Provenance
from tilewright.llvmir import Block, Function, Instruction, Value
from tilewright.llvmir.types import array


def _first_stretch(function: Function) -> set[Block]:
    """The blocks that every call runs first, in their order."""
    blocks = {function.blocks[0]}
    for block, following in pairwise(function.blocks):
        if [*block.terminator.targets] != [following.label]:
            break
        blocks.add(following)
    return blocks


def plain_variables(function: Function, provenance: Provenance) -> dict[Value, Instruction]:
    """Each with its `alloca`."""
    entry, start = function.blocks[0].instructions, _first_stretch(function)
    found: dict[Value, Instruction] = {
        each.result: each for each in entry if each.opcode == "alloca" and not each.operands
    }
    are_set: set[Value] = set()
    for block, each in ((b, i) for b in function.blocks if found for i in b.instructions):
        for place, operand in enumerate(each.operands):
            local, offset = provenance.split_offset(operand)
            if local not in found or (
                each.name and provenance.split_offset(each.result)[0] == local
            ):
                continue
            is_store = each.opcode == "store" and place == 1
            if is_store and block in start:
                are_set.add(local)
            moved = each.operands[0].type if is_store else each.type
            is_whole = not offset and found[local].source_type in (moved, array(1, moved))
            if not (is_whole and local in are_set and (is_store or each.opcode == "load")):
                del found[local]
    return found
