"""Copies of functions in the shape that a core's compiler gives them, for the estimate alone.

The lane library makes small functions too long for the host to inline, and nothing has optimised
a core's body. The copies share their instructions with the originals.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tilewright.hostcode.cycles.flow import Flow, is_call, is_rare_call
from tilewright.llvmir import Block, Function, Instruction, Local, Value


def straight_helpers(functions: Sequence[Function]) -> dict[str, tuple[Function, list[Block]]]:
    """The C++ functions that are one stretch of code, with its blocks."""
    found = {}
    for function in (each for each in functions if each.name.startswith("_Z")):
        flow = Flow(function)
        last = next((block for block in flow.order if block.terminator.opcode == "ret"), None)
        way = flow.way_to(last) if last else []
        calls = any(is_call(each) for block in way for each in block.instructions)
        if way[:1] == function.blocks[:1] and not calls:
            found[function.name] = function, way
    return found


def _inlined(
    call: Instruction, callee: Function, way: list[Block], tag: str
) -> Iterator[Instruction]:
    given: dict[Value, Value] = dict(
        zip((p.value for p in callee.parameters), call.operands, strict=False)
    )

    def renamed(value: Value) -> Value:
        return (
            given.get(value) or replace(value, name=tag + value.name)
            if isinstance(value, Local)
            else value
        )

    for each in (each for block in way for each in block.instructions):
        operands = [*map(renamed, each.operands)]
        if each.opcode == "ret" and call.name:
            yield Instruction("freeze", call.type, operands, call.name)
        elif each.opcode == "phi":
            yield Instruction("freeze", each.type, operands, f"{tag}{each.name}")
        elif each.opcode not in ("ret", "br", "switch"):
            yield replace(each, operands=operands, name=each.name and tag + each.name)


def _rotate(blocks: list[Block], origins: dict[Instruction, Instruction]) -> None:
    """Moves the test at the top of a loop to its end."""
    by_label = {block.label: block for block in blocks}
    position = {block.label: number for number, block in enumerate(blocks)}
    for latch in blocks:
        jump = latch.terminator
        header = by_label[jump.targets[0]] if len(jump.targets) == 1 else latch
        test = header.terminator
        is_test_alone = all(each.opcode in ("phi", "icmp") for each in header.instructions[:-1])
        if (
            position[header.label] < position[latch.label]
            and len(test.targets) == 2
            and is_test_alone
        ):
            body, exit_ = test.targets
            header.instructions[-1] = replace(jump, labels=[body])
            latch.instructions[-1] = replace(test, labels=[header.label, exit_])
            origins |= {header.terminator: test, latch.terminator: jump}


def as_on_core(
    function: Function, helpers: Mapping[str, tuple[Function, list[Block]]]
) -> tuple[Function, dict[Instruction, Instruction]]:
    """The copy, and the original of each branch that it has changed."""
    blocks, origins = (
        [Block(block.label) for block in function.blocks],
        dict[Instruction, Instruction](),
    )
    for copy, block in zip(blocks, function.blocks, strict=True):
        for number, each in enumerate(block.instructions):
            if (helper := helpers.get(each.callee_name)) and not is_rare_call(each):
                copy.instructions += _inlined(each, *helper, f"{block.label}.{number}:")
            else:
                copy.instructions.append(each)
    _rotate(blocks, origins)
    return replace(function, body=blocks), origins
