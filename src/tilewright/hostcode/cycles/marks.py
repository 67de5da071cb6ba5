"""The annotations that `made` and `occupy` in builtins/vectors.hpp leave in host code.

The host's vector instructions say nothing about the core's. So each operation leaves its unit and
its size as a constant, and then its result as one long integer.
"""

from __future__ import annotations

from typing import NamedTuple

from tilewright.isa.builtins import Unit
from tilewright.llvmir import Instruction, Value
from tilewright.llvmir.values import natural

_SHORTEST_RESULT = 128


class Mark(NamedTuple):
    unit: Unit
    issues: int
    products: int


def _annotated(instruction: Instruction) -> Value | None:
    is_annotation = instruction.callee_name.startswith("llvm.annotation")
    return instruction.operands[0] if is_annotation else None


def mark_of(instruction: Instruction) -> Mark | None:
    value = _annotated(instruction)
    code = natural(value) if value and value.type.bits < _SHORTEST_RESULT else None
    if code is None or not 0 < (unit := code >> 16 & 0xFFFF) <= len(Unit):
        return None
    return Mark(list(Unit)[unit - 1], code & 0xFFFF, code >> 32)


def marked_result(instruction: Instruction) -> Value | None:
    value = _annotated(instruction)
    return value if value and value.type.bits >= _SHORTEST_RESULT else None
