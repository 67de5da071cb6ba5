"""Rewrites the instructions whose meaning on an AIE core is not the host's."""

from __future__ import annotations

from dataclasses import replace

from tilewright.diagnostics import DesignError
from tilewright.llvmir import (
    Builder,
    Call,
    Expression,
    Function,
    InlineAssembly,
    Instruction,
    Int,
    Local,
    Value,
    mangled,
)
from tilewright.llvmir.types import BFLOAT, FLOAT, I16, I32, I64, POINTER
from tilewright.llvmir.values import natural, poison

_CONVERSIONS = ("fptrunc", "sitofp", "uitofp")
_OPERATIONS = ("fadd", "fsub", "fmul", "fdiv", "frem")
# The last is that of our own `aie::mmul`.
_HARMLESS_ASSEMBLY = ("", "nop", "vdpbf16ps $2, $1, $0")
# The optimiser has used these promises already; kept, they would let it delete our checks.
_ADDRESS_PROMISES = ("inbounds", "nuw", "nusw")


def _without_promises(flags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(flag for flag in flags if flag not in _ADDRESS_PROMISES)


def _wrapped(index: Value) -> Value:
    """The core's addresses wrap, so adding a huge unsigned number there steps back."""
    number = natural(index)
    return Int(I64, (number + 2**31) % 2**32 - 2**31) if number and index.type == I64 else index


def _check_call(call: Call) -> None:
    if isinstance(call.callee, InlineAssembly) and call.callee.text not in _HARMLESS_ASSEMBLY:
        raise DesignError(
            "a kernel has inline assembly, which the host back end cannot run",
            kind="unmodelled",
        )
    if call.callee_name.startswith("llvm.va_start"):
        raise DesignError(
            "a kernel defines a function with '...', which the host back end cannot run",
            kind="unmodelled",
        )


class Rewriter:
    """Expands one instruction at a time into instructions of the same place."""

    def __init__(self, function: Function) -> None:
        self._definitions = function.definitions()
        self._b = Builder("tw.a")

    def expand(self, instruction: Instruction, place: int | None) -> list[Instruction]:
        """The last one makes the result. It may be the instruction itself, changed."""
        self._b.place = place
        self._rewrite_operands(instruction)
        if not self._substitute(instruction):
            instruction.attachments = {} if place is None else {"dbg": place}
            self._b.into.append(instruction)
        return self._b.take()

    def _rewrite_operands(self, instruction: Instruction) -> None:
        def constant(value: Value) -> Value:
            if not isinstance(value, Expression):
                return value
            if value.opcode == "getelementptr":
                operands = tuple(map(_wrapped, value.operands)) if is_address else value.operands
                return replace(value, operands=operands, flags=_without_promises(value.flags))
            address = natural(value.operands[0]) if value.opcode == "inttoptr" else None
            if address is None or instruction.opcode == "phi":
                return value
            return self._b.call("tw_pointer", Int(I64, address), returns=POINTER)

        if is_address := instruction.opcode == "getelementptr":
            instruction.flags = _without_promises(instruction.flags)
            instruction.operands = [*map(self._index, instruction.operands)]
        if isinstance(instruction, Call):
            _check_call(instruction)
            instruction.callee = instruction.callee.mapped(constant)
        if all(isinstance(each, (Local, Int)) for each in instruction.operands):
            return
        instruction.operands = [
            each.mapped(constant)
            if isinstance(each, Expression) or "ptr" in each.type.kinds
            else each
            for each in instruction.operands
        ]

    def _substitute(self, instruction: Instruction) -> Value | None:
        """Makes the instruction's result in another way, if it needs that."""
        b, opcode, operands = self._b, instruction.opcode, instruction.operands
        type_, name = instruction.type, instruction.name
        if opcode == "inttoptr" and operands[0].type == I64:
            return b.call("tw_pointer", *operands, returns=POINTER, name=name)
        if opcode == "fptosi" and type_.element == I32:
            # The core saturates where the host would give an arbitrary value.
            suffix = f"{mangled(str(type_))}.{mangled(str(operands[0].type))}"
            return b.call(f"llvm.fptosi.sat.{suffix}", *operands, returns=type_, name=name)
        if opcode in _CONVERSIONS and type_.element == BFLOAT:
            (value,), wide = operands, type_.with_element(FLOAT)
            return self._narrow(value if value.type == wide else b.cast(opcode, value, wide), name)
        if opcode in _OPERATIONS and type_.element == BFLOAT:
            widened = [b.cast("fpext", each, type_.with_element(FLOAT)) for each in operands]
            return self._narrow(b.op(opcode, *widened), name)
        return None

    def _is_unsigned(self, value: Value, depth: int = 2) -> bool:
        if (made := self._definitions.get(value)) is None:
            return False
        if depth and made.opcode in ("shl", "mul", "add"):
            return any(self._is_unsigned(part, depth - 1) for part in made.operands)
        return made.opcode == "zext" and not made.flags and made.operands[0].type == I32

    def _index(self, index: Value) -> Value:
        if index.type == I64 and self._is_unsigned(index):
            return self._b.cast("sext", self._b.cast("trunc", index, I32), I64)
        return _wrapped(index)

    def _narrow(self, value: Value, name: str | None) -> Value:
        """Rounds by the core's rounding register, as Peano's code does."""
        b = self._b
        if not value.type.is_vector:
            return b.cast("bitcast", b.call("tw.narrow", value, returns=I16), BFLOAT, name)
        result: Value = poison(value.type.with_element(I16))
        for lane in (Int(I32, number) for number in range(value.type.count)):
            narrow = b.call("tw.narrow", b.op("extractelement", value, lane), returns=I16)
            result = b.op("insertelement", result, narrow, lane)
        return b.cast("bitcast", result, value.type.with_element(BFLOAT), name)
