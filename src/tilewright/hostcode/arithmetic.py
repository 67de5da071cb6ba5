"""Rewrites the instructions whose meaning on an AIE core is not the host's."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tilewright.diagnostics import DesignError
from tilewright.llvmir import reader
from tilewright.llvmir.reader import Function, Instruction

_BF16 = r"(bfloat|<(\d+) x bfloat>)"
_FLAGS = r"(?:(?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast|nneg) )*"
_CONVERSION = re.compile(rf"(fptrunc|sitofp|uitofp) {_FLAGS}(.*) to {_BF16}$")
_OPERATION = re.compile(rf"(fadd|fsub|fmul|fdiv|frem) {_FLAGS}{_BF16} (.*)$")
_INTEGER_POINTER = re.compile(r"inttoptr \(i\d+ (\d+) to ptr\)")
_EMPTY_ASSEMBLY = re.compile(r' asm [a-z ]*"(nop)?",')
_INDEX = re.compile(rf", i64 (\d+|%{reader.NAME})")
_TO_INTEGER = re.compile(r"fpto([su])i (<\d+ x \w+>|\w+) (.*) to (.*)$")


def _shaped(lanes: str | None, element: str) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def mangled(type_: str) -> str:
    """A type as it is spelt in the name of an intrinsic."""
    names = {"bfloat": "bf16", "half": "f16", "float": "f32", "double": "f64"}
    lanes, _, element = type_.strip("<>").rpartition(" x ")
    return (f"v{lanes}" if lanes else "") + names.get(element, element)


class Rewriter:
    """Expands one instruction at a time into instructions of the same place."""

    def __init__(self, function: Function) -> None:
        self._definitions = {i.result: i.text for i in function.instructions()}
        self._count = 0
        self._made: list[Instruction] = []

    def _emit(self, text: str) -> str:
        self._count += 1
        name = f"%tw.a{self._count}"
        self._made.append(Instruction(name, text))
        return name

    def expand(self, instruction: Instruction) -> Iterator[Instruction]:
        self._made = []
        text = self._rewrite(instruction)
        for made in self._made:
            yield Instruction(made.result, made.text, instruction.place)
        yield Instruction(instruction.result, text, instruction.place)

    def _rewrite(self, instruction: Instruction) -> str:
        text = instruction.text
        if instruction.callee == reader.INLINE_ASSEMBLY and not _EMPTY_ASSEMBLY.search(text):
            raise DesignError(
                "a kernel has inline assembly, which the host back end cannot run",
                kind="unmodelled",
            )
        if "@llvm.va_start" in text:
            raise DesignError(
                "a kernel defines a function with '...', which the host back end cannot run",
                kind="unmodelled",
            )
        if instruction.opcode == "getelementptr":
            text = _INDEX.sub(self._wrapped_index, text)
        if "inttoptr" in text and instruction.opcode != "phi":
            text = _INTEGER_POINTER.sub(lambda m: self._emit(self._pointer(f"i64 {m[1]}")), text)
            if cast := re.match(r"inttoptr (i64 .*) to ptr$", text):
                return self._pointer(cast[1])
        if match := _TO_INTEGER.match(text):
            # The core saturates where the host would give an arbitrary value.
            sign, source, value, result = match.groups()
            if sign == "s" and mangled(result).endswith("i32"):
                name = f"llvm.fptosi.sat.{mangled(result)}.{mangled(source)}"
                return f"call {result} @{name}({source} {value})"
        if "bfloat" not in text:
            return text
        if match := _CONVERSION.match(text):
            opcode, operand, _, lanes = match.groups()
            wide = _shaped(lanes, "float")
            if operand.startswith(wide):
                return self._narrow(operand[len(wide) + 1 :], lanes)
            return self._narrow(self._emit(f"{opcode} {operand} to {wide}"), lanes)
        if match := _OPERATION.match(text):
            opcode, type_, lanes, operands = match.groups()
            wide = _shaped(lanes, "float")
            a, b = (
                self._emit(f"fpext {type_} {v} to {wide}") for v in reader.split_commas(operands)
            )
            return self._narrow(self._emit(f"{opcode} {wide} {a}, {b}"), lanes)
        return text

    def _is_unsigned(self, value: str, depth: int = 2) -> bool:
        text = self._definitions.get(value, "")
        if depth and text.startswith(("shl ", "mul ", "add ")):
            return any(self._is_unsigned(part, depth - 1) for part in reader.LOCAL.findall(text))
        return text.startswith("zext i32 ")

    def _wrapped_index(self, match: re.Match[str]) -> str:
        """The core's addresses wrap, so adding a huge unsigned number there steps back."""
        index = match[1]
        if index.isdigit():
            return f", i64 {(int(index) + 2**31) % 2**32 - 2**31}"
        if self._is_unsigned(index):
            low_half = self._emit(f"trunc i64 {index} to i32")
            return f", i64 {self._emit(f'sext i32 {low_half} to i64')}"
        return match[0]

    @staticmethod
    def _pointer(integer: str) -> str:
        return f"call ptr @tw_pointer({integer})"

    def _narrow(self, value: str, lanes: str | None) -> str:
        """Rounds by the core's rounding register, as Peano's code does."""
        if not lanes:
            return f"bitcast i16 {self._emit(f'call i16 @tw.narrow(float {value})')} to bfloat"
        result, halves = "poison", _shaped(lanes, "i16")
        for lane in range(int(lanes)):
            element = self._emit(f"extractelement <{lanes} x float> {value}, i32 {lane}")
            narrow = self._emit(f"call i16 @tw.narrow(float {element})")
            result = self._emit(f"insertelement {halves} {result}, i16 {narrow}, i32 {lane}")
        return f"bitcast {halves} {result} to <{lanes} x bfloat>"
