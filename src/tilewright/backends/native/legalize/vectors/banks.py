"""Decides which phis are accumulators: those that a sum reaches through mere rearrangements."""

from __future__ import annotations

from collections import defaultdict

from tilewright import llvmir
from tilewright.backends.native import flow
from tilewright.backends.native.legalize.vectors.builtins import giving_sums
from tilewright.isa import CoreTarget

_PASSING = ("phi", "shufflevector", "bitcast", "freeze")


def accumulators(function: llvmir.Function, core: CoreTarget) -> set[llvmir.Value]:
    readers: dict[llvmir.Value, list[llvmir.Value]] = defaultdict(list)
    sums: list[llvmir.Value] = []
    for each in (each for block in function.blocks for each in block.instructions):
        if each.callee_name in giving_sums(core):
            sums.append(each.result)
        elif each.opcode in _PASSING and each.type.is_vector:
            for operand in each.operands[: 2 if each.opcode == "shufflevector" else None]:
                readers[operand].append(each.result)
    return set(flow.postorder(sums, readers.__getitem__))
