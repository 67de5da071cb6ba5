"""What is known of the scalar registers at a point of a program, without running it.

Control flow needs little: the constants in pointers, the bounds of the zero-overhead loop, and how
far the stack pointer has moved. Results land late here as they do in the pipeline.
"""

from __future__ import annotations

from typing import NamedTuple

from tilewright.isa.codec import InstructionSet
from tilewright.isa.model import Bundle, Instruction, Value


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

_LOOP = ("ls", "le")
_KEPT_BY_CALLS = frozenset({"sp", "p6", "p7", *(f"r{n}" for n in range(16, 24)), *_LOOP})
_MOVES = ("mov", "mova", "movx", "movxm")


def at_entry() -> State:
    return {"sp": Frame(0)}


def after_call(state: State) -> State:
    return {k: v for k, v in state.items() if k in _KEPT_BY_CALLS or isinstance(k, int | Frame)}


def merged(old: State, new: State) -> State:
    """What holds on both paths."""
    state: State = {}
    for key in old.keys() | new.keys():
        one, other = old.get(key), new.get(key)
        if key in _LOOP:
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


def _results(state: State, instruction: Instruction) -> dict[Value, Known | None]:
    """The registers whose new values follow from the old."""
    form, operands = instruction.form, instruction.operands
    mnemonic, _, variant = form.name.partition("/")
    if variant == "sp":
        address = _sum(state.get("sp"), value_of(state, operands[-1]))
        if mnemonic == "lda":
            return {operands[0]: None if address is None else state.get(address)}
        return {"sp": address}
    if variant in ("post", "postm") and mnemonic.startswith("padd"):
        return {operands[0]: _sum(value_of(state, operands[0]), value_of(state, operands[1]))}
    if mnemonic in _MOVES and len(operands) == 2:
        return {operands[0]: value_of(state, operands[1])}
    if mnemonic in ("add", "add.nc"):
        return {operands[0]: _sum(value_of(state, operands[1]), value_of(state, operands[2]))}
    if mnemonic == "or" and operands[1] == operands[2]:
        return {operands[0]: value_of(state, operands[1])}
    return {}


def _assign(state: State, register: str, value: Known | None) -> None:
    if register in _LOOP:
        value = frozenset([value]) if isinstance(value, int) else None
    if value is None:
        state.pop(register, None)
    else:
        state[register] = value


def _store(state: State, before: State, instruction: Instruction) -> None:
    """Follows spills. Stores through pointers are taken to leave spilled words alone."""
    address = _sum(before.get("sp"), value_of(before, instruction.operands[-1]))
    if address is not None:
        state.pop(address, None)
        if (value := value_of(before, instruction.operands[0])) is not None:
            state[address] = value


def advanced(isa: InstructionSet, before: State, bundle: Bundle) -> State:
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
        _assign(state, register, value)
    for instruction in bundle.work:
        results = _results(before, instruction)
        for written, stage, _ in instruction.writes():
            for register in isa.leaves(written):
                if isa.bits(register) > 32:
                    break
                if stage == 1:
                    _assign(state, register, results.get(register))
                else:
                    state[Landing(register, stage - 1)] = results.get(register)
        if instruction.form.name == "st/sp":
            _store(state, before, instruction)
    return state
