"""The least that code and its variables take on a core, and the state that it keeps there.

The size of code is a lower bound, so that it never refuses what a core's compiler could fit. It
counts only operations that no optimiser can remove or merge, each at the narrowest slot's width.
"""

from __future__ import annotations

import re
from collections.abc import Hashable

from tilewright.hostcode.cycles.marks import mark_of, marked_result
from tilewright.hostcode.provenance import Provenance
from tilewright.isa.builtins import Unit
from tilewright.llvmir import Call, Function, Global, Instruction, Local, Module, Value
from tilewright.llvmir.values import Int

_SLOT_BYTES = 2
_CALL_BYTES = 4
_WORD_BYTES = 4
_ARITHMETIC = frozenset(
    ["add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "fadd", "fsub", "fmul", "fdiv"]
)
_ADDRESSES = ("tw_address", "tw_constant", "tw_pointer")
# What our own headers define says nothing of AMD's.
_OURS = re.compile(r"llvm\.|tw[_.]|_Z\w{0,4}?(3aie|10tilewright)")


def data_bytes(module: Module) -> dict[str, int]:
    """The size of each variable and table of the user's."""
    return {
        name: variable.type.size
        for name, variable in module.variables.items()
        if variable.value and variable.kind != "alias" and variable.linkage != "private"
        if not _OURS.match(name)
    }


def code_bytes(module: Module) -> dict[str, int]:
    """For each function of the user's, the fewest bytes that its machine code can have."""
    functions = (f for f in module.functions.values() if f.is_defined and not _OURS.match(f.name))
    return {function.name: int(_Tally(function).total()) for function in functions}


def carried_statics(module: Module) -> list[str]:
    """The variables that keep a value from call to call: all that write one read it first."""
    read_first: set[str] = set()
    written_first: set[str] = set()
    for function in (f for f in module.functions.values() if f.is_defined):
        origin, read = Provenance(function, set()).origin, set()
        for each in function.instructions():
            if each.opcode not in ("load", "store", "call"):
                continue
            origins = (origin(value) for value in each.operands if value.type.kind == "ptr")
            names = {pointer.name for pointer in origins if isinstance(pointer, Global)}
            if each.opcode == "load":
                read |= names
            else:
                read_first |= names & read if each.opcode == "store" else set()
                written_first |= names - read
    return sorted((read_first - written_first) & data_bytes(module).keys())


class _Tally:
    """Values that are computed alike count once, even loads with a store between them."""

    def __init__(self, function: Function) -> None:
        self._code = list(function.instructions())
        self._definitions = function.definitions()
        self._provenance = Provenance(function, set())
        # Beside vectors, scalar arithmetic may be our headers' work on single lanes.
        self._is_scalar = not any(map(_is_vector_work, self._code))
        self._numbers: dict[Value, Hashable] = {}
        self._constants: set[Value] = set()
        known: dict[Hashable, int] = {}
        for each in (each for each in self._code if each.name):
            if each.opcode in ("phi", "alloca") or _has_effect(each):
                continue
            operands = tuple(map(self._number, each.operands))
            key = each.opcode, each.predicate, each.callee_name, each.type, operands
            self._numbers[each.result] = known.setdefault(key, len(known))
            if each.opcode != "load" and all(map(self._is_constant, each.operands)):
                self._constants.add(each.result)

    def _number(self, value: Value) -> Hashable:
        return self._numbers.get(value, value)

    def _is_constant(self, value: Value) -> bool:
        return not isinstance(value, Local) or value in self._constants

    def _is_in_buffer(self, pointer: Value) -> bool:
        """A local may live in registers, and a static may be one of our tables."""
        origin = self._provenance.origin(pointer)
        made = self._definitions.get(origin)
        return isinstance(origin, Local) and not (made and made.opcode == "alloca")

    def total(self) -> float:
        """Goes backwards, to leave out unused values and stores that are overwritten."""
        live = {value for each in self._code if each.opcode == "phi" for value in each.operands}
        counted: set[Hashable] = set()
        stored: set[Hashable] = set()
        total = 0.0
        for each in reversed(self._code):
            if each.opcode == "store":
                if (address := self._number(each.operands[1])) in stored:
                    continue
                stored.add(address)
            elif _has_effect(each):
                stored = stored if each.callee_name.startswith("llvm.") else set()
            elif each.name:
                if each.result not in live or (number := self._number(each.result)) in counted:
                    continue
                counted.add(number)
            live.update(() if marked_result(each) else each.operands)
            total += self._bytes(each)
        return total

    def _bytes(self, each: Instruction) -> float:
        if isinstance(each, Call):
            name = each.callee_name
            is_issued = (mark := mark_of(each)) and mark.unit is not Unit.BROADCAST
            if is_issued or name.startswith(("tw_acquire", "tw_release")):
                return _SLOT_BYTES
            return _CALL_BYTES * bool(name and not _OURS.match(name))
        if each.opcode in ("load", "store"):
            moved = each.result if each.opcode == "load" else each.operands[0]
            is_needed = self._is_scalar or moved.type.is_vector
            if self._is_constant(moved) or not (
                is_needed and self._is_in_buffer(each.operands[-1])
            ):
                return 0
            return _SLOT_BYTES * min(1, moved.type.size / _WORD_BYTES)  # Neighbours may merge.
        if each.opcode not in _ARITHMETIC or not self._is_scalar or self._is_constant(each.result):
            return 0
        return 0 if self._may_fold(each) else _SLOT_BYTES

    def _may_fold(self, each: Instruction) -> bool:
        """Whether it can become part of an address, or of the operation before it."""
        varying = [value for value in each.operands if not self._is_constant(value)]
        if len(varying) > 1:
            return False
        made = self._definitions.get(varying[0])
        is_trivial = any(isinstance(v, Int) and v.value in (0, 1) for v in each.operands)
        return is_trivial or each.opcode in ("add", "sub") or not made or made.opcode != "load"


def _has_effect(each: Instruction) -> bool:
    return isinstance(each, Call) and each.callee_name not in _ADDRESSES


def _is_vector_work(each: Instruction) -> bool:
    return "vector" in each.type.kinds or each.callee_name.startswith("llvm.annotation")
