"""What is known of the scalar registers at a point of a program, without running it.

Control flow needs little: the constants in pointers, the bounds of the zero-overhead loop, and how
far the stack pointer has moved. Results land late here as they do in the pipeline.
"""

from __future__ import annotations

from typing import NamedTuple

from tilewright.isa.model import Bundle, Instruction, Value
from tilewright.isa.target import CoreTarget


class Frame(NamedTuple):
    """An address relative to the stack pointer at the start of the function."""

    offset: int


class Landing(NamedTuple):
    """A write that is under way."""

    register: str
    cycles: int


Known = int | Frame | frozenset[int]
# A key is a register, a word of the stack, or a landing; only a landing's value can be None. The
# loop registers hold the set of all that they might be.
State = dict[str | int | Frame | Landing, Known | None]

# Where the branch in progress leads.
TARGET = "target"


def at_entry(core: CoreTarget) -> State:
    return {core.registers.stack: Frame(0)}


def after_call(core: CoreTarget, state: State) -> State:
    kept = {core.registers.stack, *core.registers.loop_bounds, *core.convention.preserved}
    return {k: v for k, v in state.items() if k in kept or isinstance(k, int | Frame)}


def merged(core: CoreTarget, old: State, new: State) -> State:
    """What holds on both paths."""
    state: State = {}
    loop_bounds = core.registers.loop_bounds
    for key in old.keys() | new.keys():
        one, other = old.get(key), new.get(key)
        if key in loop_bounds:
            state[key] = bounds(old, str(key)) | bounds(new, str(key))
        elif one == other:
            state[key] = one
        elif isinstance(key, Landing):
            state[key] = None
    return state


def bounds(state: State, register: str) -> frozenset[int]:
    known = state.get(register)
    return known if isinstance(known, frozenset) else frozenset()


def value_of(state: State, operand: Value) -> Known | None:
    return (
        state.get(operand)
        if isinstance(operand, str)
        else operand
        if isinstance(operand, int)
        else None
    )


def _sum(one: Known | None, other: Known | None) -> int | Frame | None:
    if isinstance(one, Frame) and isinstance(other, int):
        return Frame(one.offset + other)
    if isinstance(one, int) and isinstance(other, int | Frame):
        return one + other if isinstance(other, int) else Frame(one + other.offset)
    return None


def _results(core: CoreTarget, state: State, instruction: Instruction) -> dict[Value, Known | None]:
    """The registers whose new values follow from the old."""
    flags, operands, stack = instruction.form.flags, instruction.operands, core.registers.stack
    if "reloads" in flags or "grows" in flags:
        address = _sum(state.get(stack), value_of(state, operands[-1]))
        if "reloads" in flags:
            return {operands[0]: None if address is None else state.get(address)}
        return {stack: address}
    if "advances" in flags:
        return {operands[0]: _sum(value_of(state, operands[0]), value_of(state, operands[1]))}
    if "sums" in flags:
        return {operands[0]: _sum(value_of(state, operands[1]), value_of(state, operands[2]))}
    if "copies" in flags or ("unites" in flags and operands[1] == operands[2]):
        return {operands[0]: value_of(state, operands[1])}
    return {}


def _assign(core: CoreTarget, state: State, register: str, value: Known | None) -> None:
    if register in core.registers.loop_bounds:
        value = frozenset([value]) if isinstance(value, int) else None
    if value is None:
        state.pop(register, None)
    else:
        state[register] = value


def _store(core: CoreTarget, state: State, before: State, instruction: Instruction) -> None:
    """Follows spills. Stores through pointers are taken to leave spilled words alone."""
    address = _sum(before.get(core.registers.stack), value_of(before, instruction.operands[-1]))
    if address is not None:
        state.pop(address, None)
        if (value := value_of(before, instruction.operands[0])) is not None:
            state[address] = value


def advanced(core: CoreTarget, before: State, bundle: Bundle) -> State:
    """The state one cycle later."""
    state: State = {}
    landing = []
    for key, value in before.items():
        if not isinstance(key, Landing):
            state[key] = value
        elif key.cycles > 1:
            state[Landing(key.register, key.cycles - 1)] = value
        else:
            landing.append((key.register, value))
    for register, value in landing:
        _assign(core, state, register, value)
    for instruction in bundle.work:
        results = _results(core, before, instruction)
        for written, stage, _ in instruction.writes():
            for register in core.isa.leaves(written):
                if core.isa.bits(register) > 32:
                    break
                if stage == 1:
                    _assign(core, state, register, results.get(register))
                else:
                    state[Landing(register, stage - 1)] = results.get(register)
        if "spills" in instruction.form.flags:
            _store(core, state, before, instruction)
    return state
