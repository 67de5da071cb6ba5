"""Lays out a function's stack frame, and adds the code that builds it and takes it down.

From the bottom: variables, spills and saved registers, then the arguments of calls.
"""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.backends.native import aliases
from tilewright.backends.native.code import WORD_BYTES, Function, Local, Op, Slot
from tilewright.isa import CoreTarget, Symbol


def _place_slots(function: Function, align: int) -> int:
    used = {word.slot for op in function.ops() for word in op.args if isinstance(word, Local)}
    slots = [slot for slot in function.slots if slot in used]
    own = [slot for slot in slots if slot.kind in ("variable", "spill")]
    size = 0
    for slot in sorted(own, key=lambda slot: (slot.kind == "spill", -slot.align)):
        slot.offset = size + -size % slot.align
        size = slot.offset + slot.size
    size += sum(slot.size for slot in slots if slot.kind == "outgoing")
    size += -size % align
    for slot in slots:
        slot.offset -= 0 if slot.kind == "outgoing" else size
    return size


def _steps(distance: int, limit: int) -> Iterator[int]:
    while distance:
        step = max(-limit, min(distance, limit))
        yield step
        distance -= step


def _resolve(op: Op, core: CoreTarget) -> list[Op]:
    """Writes a place on the stack as an offset from the stack pointer."""
    if not op.args or not isinstance(place := op.args[-1], Local):
        return [op]
    offset = place.slot.offset + place.offset
    if op.code == "address":
        advance = core.patterns.operations["padd"][0]
        steps = _steps(offset, core.isa.forms[advance].operands[-1].high)
        moves = [Op(advance, op.results, [*op.results, n], op.location) for n in steps]
        return [Op("copy", op.results, [core.registers.stack], op.location), *moves]
    if op.code == "offset":
        return [Op("copy", op.results, [offset], op.location)]
    op.args[-1] = offset
    if core.isa.forms[op.code].operands[-1].fits(offset):
        return [op]
    # No register is free to reach so far down. Nothing interrupts a core, so the stack pointer may.
    align, grow = core.convention.stack_align, core.patterns.grow_stack
    op.args[-1] = offset % align - align
    distance = offset % align - align - offset
    return [Op(grow, [], [-distance], op.location), op, Op(grow, [], [distance], op.location)]


def _make_tail_calls(function: Function) -> None:
    """A last call becomes the `return`'s first argument, if the callee cannot need this frame."""
    if any(slot.size and slot.kind in ("variable", "outgoing") for slot in function.slots):
        return
    for block in function.blocks:
        if [op.code for op in block.ops[-2:]] == ["call", "return"]:
            call, leave = block.ops[-2:]
            if isinstance(call.args[0], Symbol) and not leave.args:
                block.ops[-2:] = [Op("return", [], call.args, call.location)]


def build_frame(function: Function, core: CoreTarget) -> None:
    forms = core.patterns
    _make_tail_calls(function)
    exits = [block for block in function.blocks if block.ops[-1].code == "return"]
    written = {register for op in function.ops() for register in op.results}
    saved = [name for name in core.convention.preserved if name in written]
    saved += [core.registers.link] if any(op.code == "call" for op in function.ops()) else []
    for name in saved if exits else ():
        function.slots.append(slot := Slot(WORD_BYTES, kind="spill"))
        home, first = Local(slot), function.blocks[0].ops
        memory = aliases.on_stack(home, WORD_BYTES, writes=True)
        first.insert(0, Op(forms.spill, [], [name, home], first[0].location, memory))
        for block in exits:
            memory = aliases.on_stack(home, WORD_BYTES, writes=False)
            block.ops.insert(-1, Op(forms.reload, [name], [home], block.ops[-1].location, memory))
    size = _place_slots(function, core.convention.stack_align)
    for block in function.blocks:
        block.ops = [new for op in block.ops for new in _resolve(op, core)]
    for step in _steps(size, core.isa.forms[forms.grow_stack].operands[0].high):
        first = function.blocks[0].ops
        first.insert(0, Op(forms.grow_stack, [], [step], first[0].location))
        for block in exits:
            block.ops.insert(-1, Op(forms.grow_stack, [], [-step], block.ops[-1].location))
