"""Makes instructions."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from tilewright.llvmir.instructions import Call, Instruction, result_type
from tilewright.llvmir.types import POINTER, VOID, Type
from tilewright.llvmir.values import Attributes, Local, Value, poison, symbol


class Builder:
    """Appends to the list `into`, which may be a block's. Both it and `place` are there to be set.

    A result is named `prefix` and a number, unless it is given a `name`.
    """

    def __init__(self, prefix: str, into: list[Instruction] | None = None) -> None:
        self.into = [] if into is None else into
        self.place: int | None = None
        self._prefix = prefix
        self._numbers = count(1)

    def fresh(self) -> str:
        return f"{self._prefix}{next(self._numbers)}"

    def take(self) -> list[Instruction]:
        """What has been made, to be put in somewhere. The builder starts on a new list."""
        made, self.into = self.into, []
        return made

    def insert(self, instruction: Instruction, name: str | None = None) -> Value:
        """Names a new instruction, gives it the place, and appends it. Returns its result."""
        instruction.attachments = {} if self.place is None else {"dbg": self.place}
        self.into.append(instruction)
        if instruction.type.kind == "void":
            return poison(VOID)
        instruction.name = name or self.fresh()
        return Local(instruction.type, instruction.name)

    def op(self, opcode: str, *operands: Value, name: str | None = None) -> Value:
        """One that needs only its operands, such as `add`, `select`, `insertelement` or `ret`."""
        return self.insert(Instruction(opcode, result_type(opcode, operands), operands), name)

    def icmp(self, predicate: str, left: Value, right: Value) -> Value:
        type_ = result_type("icmp", (left, right))
        return self.insert(Instruction("icmp", type_, (left, right), predicate=predicate))

    def cast(self, opcode: str, value: Value, type_: Type, name: str | None = None) -> Value:
        return self.insert(Instruction(opcode, type_, (value,)), name)

    def alloca(self, type_: Type, align: int | None = None, name: str | None = None) -> Value:
        return self.insert(Instruction("alloca", POINTER, source_type=type_, align=align), name)

    def load(self, type_: Type, pointer: Value, align: int | None = None) -> Value:
        return self.insert(Instruction("load", type_, (pointer,), align=align))

    def store(self, value: Value, pointer: Value, align: int | None = None) -> None:
        self.insert(Instruction("store", VOID, (value, pointer), align=align))

    def element_address(self, over: Type, pointer: Value, *indices: Value) -> Value:
        opcode, operands = "getelementptr", (pointer, *indices)
        type_ = result_type(opcode, operands)
        return self.insert(Instruction(opcode, type_, operands, source_type=over))

    def phi(self, *incoming: tuple[Value, str], name: str | None = None) -> Value:
        operands, labels = zip(*incoming, strict=True)
        return self.insert(Instruction("phi", operands[0].type, operands, labels=labels), name)

    def jump(self, label: str) -> None:
        self.insert(Instruction("br", VOID, labels=(label,)))

    def branch(self, condition: Value, yes: str, no: str) -> None:
        self.insert(Instruction("br", VOID, (condition,), labels=(yes, no)))

    def call(
        self,
        callee: str,
        *arguments: Value,
        returns: Type = VOID,
        attributes: Sequence[Attributes] = (),
        name: str | None = None,
    ) -> Value:
        """`attributes` are those of the first arguments."""
        padded = [*attributes, *[{}] * (len(arguments) - len(attributes))]
        made = Call("call", returns, arguments, callee=symbol(callee), attributes=padded)
        return self.insert(made, name)
