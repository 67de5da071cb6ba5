"""What `min_iteration_count` promises of a loop. The host's run checks that it is kept."""

from __future__ import annotations

from tilewright import llvmir
from tilewright.backends.native import flow
from tilewright.backends.native.legalize.module import Module


def promised_iterations(module: Module, function: llvmir.Function) -> dict[str, int]:
    """By the label of the loop's header."""
    ends, found = {block.label: block.terminator for block in function.blocks}, {}
    order = flow.postorder([function.blocks[0].label], lambda label: ends[label].targets)
    for position, label in enumerate(order):
        if least := module.least_iterations(ends[label].attachments.get("llvm.loop")):
            # A latch may also leave for the header of an outer loop, which comes later here.
            headers = (each for each in order[position:] if each in ends[label].targets)
            found[next(headers, "")] = least
    found.pop("", None)
    return found


def needless_guards(module: Module, function: llvmir.Function) -> dict[llvmir.Instruction, str]:
    """The branches that skip a promised loop of one block, each with the way that it always goes.

    LLVM makes such a guard as a copy of the loop's own test, so the two have one place.
    """
    blocks, made = {block.label: block for block in function.blocks}, function.definitions()
    promised = promised_iterations(module, function)
    loops = {label for label in promised if label in blocks[label].terminator.targets}
    found = {}
    for block in function.blocks if loops else ():
        branch = block.terminator
        test = made.get(branch.operands[0]) if branch.opcode == "br" and branch.operands else None
        for target in branch.targets if test and test.opcode == "icmp" else ():
            onward = blocks[target].terminator.targets
            header = onward[0] if len(onward) == 1 else target
            own = blocks[header].terminator.place
            if header in loops - {block.label} and module.is_one_place(own, branch.place):
                found[branch] = target
    return found
