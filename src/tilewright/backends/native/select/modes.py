"""Sets the mode registers that choose the lanes of a conversion, as seldom as it can.

No function relies on what they hold when it starts, or after a call.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tilewright.backends.native import flow
from tilewright.backends.native.code import Block, Function, Op
from tilewright.isa import CoreTarget

_Modes = dict[str, int]


def _demands(blocks: Iterable[Block]) -> set[tuple[str, int]]:
    return {mode for block in blocks for op in block.ops if op.rule for mode in op.rule.modes}


def _ahead_of_loops(function: Function) -> dict[Block, _Modes]:
    """What to set as a block ends, for a loop that wants only one value in a register."""
    wanted: dict[Block, _Modes] = {}
    for loop in flow.find_loops(function):
        demands = sorted(() if loop.calls else _demands(loop.blocks))
        registers = [register for register, _ in demands]
        for entry in loop.entries:
            wanted.setdefault(entry, {}).update(d for d in demands if registers.count(d[0]) == 1)
    return wanted


def _with_settings(block: Block, held: _Modes, at_end: _Modes, form: str) -> Iterator[Op]:
    for op in block.ops:
        wanted = at_end.items() if op is block.ops[-1] else op.rule.modes if op.rule else ()
        for register, value in wanted:
            if held.get(register) != value:
                held[register] = value
                yield Op(form, [register], [value], op.location)
        if op.code == "call":
            held.clear()
        yield op


def set_modes(function: Function, core: CoreTarget) -> None:
    if not _demands(function.blocks):
        return
    ahead, form = _ahead_of_loops(function), core.patterns.set_mode
    entering: dict[Block, _Modes] = {function.blocks[0]: {}}
    rewritten: dict[Block, list[Op]] = {}
    pending = function.blocks[:1]
    while pending:
        held = dict(entering[block := pending.pop()])
        rewritten[block] = list(_with_settings(block, held, ahead.get(block, {}), form))
        for target in block.targets:
            common = dict(entering.get(target, held).items() & held.items())
            if entering.get(target) != common:
                entering[target] = common
                pending.append(target)
    for block, ops in rewritten.items():
        block.ops = ops
