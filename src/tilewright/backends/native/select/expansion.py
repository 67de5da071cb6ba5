"""Variable expansion by moves: a vector that must wait long passes from register to register.

A value must be read before the next iteration writes it again, so no life can be longer than the
initiation interval. Moves in idle slots cut a long life into short ones, and need no unrolling.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tilewright.backends.native.code import Block, Function, Op, Operand, Value, is_wide
from tilewright.backends.native.select.loops import simple_loops
from tilewright.backends.native.words import Builder
from tilewright.isa import CoreTarget
from tilewright.isa.convention import VECTOR_BANK, WIDE_BANKS
from tilewright.isa.model import Form

# The part of a bank that the estimate may fill.
_SHARE = 0.7
# Moves must promise an interval this much shorter.
_WORTH_MOVES = 0.75
# By reader, for each leaf that it reads: the cycles for which that has waited.
_Waits = dict[Op, dict[Value, int]]


def _form(core: CoreTarget, op: Op) -> Form:
    assert op.rule is not None
    return core.isa.forms.get(op.rule.form) or core.isa.forms[op.rule.accesses.offset]


def _waits(core: CoreTarget, ops: Sequence[Op]) -> _Waits:
    """If each op issues as late as its readers allow, and no two compete."""
    lands: dict[Op, int] = {}
    issues: dict[Op, int] = {}
    for op in reversed(ops):
        issues[op] = lands.setdefault(op, 0) - (_form(core, op).operands[0].write or 0)
        for maker in (word.op for word in op.args if isinstance(word, Value) and word.op):
            lands[maker] = min(lands.get(maker, 0), issues[op])
    return {
        op: {
            word: issues[op] - lands[word.op]
            for word in op.args
            if isinstance(word, Value) and is_wide(word) and word.op and word.op in issues
        }
        for op in ops
    }


def _moves(lives: dict[Value, int], interval: int) -> int:
    """The two leaves of a register go in one."""
    return sum({value.op: life // (interval + 1) for value, life in lives.items()}.values())


def _interval(core: CoreTarget, ops: Sequence[Op], waits: _Waits) -> int | None:
    """The shortest that slots and registers allow with moves, if that is a gain."""
    lives: dict[Value, int] = {}
    for value, wait in (pair for each in waits.values() for pair in each.items()):
        lives[value] = max(lives.get(value, 0), wait)
    slots = Counter(_form(core, op).slot for op in ops if op.code != "load")
    move_slot = core.isa.forms[core.patterns.rules["move"].form].slot
    own = {word for op in ops for word in op.results}
    steady = Counter(
        w.bank for w in {w for op in ops for w in op.args} - own if isinstance(w, Value)
    )
    fixed = [life + 1 for value, life in lives.items() if value.bank != VECTOR_BANK]
    least = max(1, *slots.values(), sum(op.code == "load" for op in ops) // 2, *fixed)
    for interval in range(least, int(_WORTH_MOVES * max(lives.values(), default=0)) + 1):
        has_room = all(
            steady[bank] + sum(life + 2 for v, life in lives.items() if v.bank == bank) / interval
            <= _SHARE * len(core.convention.banks[bank])
            for bank in WIDE_BANKS
        )
        if has_room and slots[move_slot] + _moves(lives, interval) <= interval:
            return interval
    return None


def _expand(core: CoreTarget, block: Block, waits: _Waits, interval: int) -> None:
    b, rules = Builder([]), core.patterns.rules
    for op in block.ops:
        b.location, moved = op.location, dict[Operand, Operand]()
        for value, wait in waits.get(op, {}).items():
            assert value.op is not None
            first = value.op.results.index(value) // 2 * 2
            pair = [each for each in value.op.results[first : first + 2] if each in waits[op]]
            held: Sequence[Operand] = pair
            for _ in range(wait // (interval + 1) if value.bank == VECTOR_BANK else 0):
                held = b.apply(
                    rules["move" if len(pair) == 2 else "move.half"],
                    held,
                    [VECTOR_BANK] * len(pair),
                )
            moved.update(zip(pair, held, strict=True))
        op.args = [moved.get(word, word) for word in op.args]
        b.ops.append(op)
    block.ops = b.ops


def expand_variables(function: Function, core: CoreTarget) -> None:
    for loop in simple_loops(function):
        if len(loop.blocks) == 1 and loop.header.has_vectors:
            ops = [op for op in loop.header.ops if op.rule]
            waits = _waits(core, ops)
            if interval := _interval(core, ops, waits):
                _expand(core, loop.header, waits, interval)
