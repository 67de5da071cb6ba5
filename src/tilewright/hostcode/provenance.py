"""Finds, for each pointer of a function, the object whose bounds it has to stay within."""

from __future__ import annotations

import re
from collections import defaultdict

from tilewright.llvmir import reader
from tilewright.llvmir.reader import Function, Instruction

_BYTE_OFFSET = re.compile(r"getelementptr [a-z ]*\(?i8, ptr (.*), i\d+ (-?\d+)\)?$")
_INCOMING = re.compile(r"\[ (.*), (%.*) \]$")

BOUNDS_TYPE = "[5 x ptr]"


def bounds_symbol(variable: str) -> str:
    return f'"tw.bounds.{variable.strip(chr(34))}"'


def bounds_local(pointer: str) -> str:
    return f'%"tw.bounds.{pointer[1:].strip(chr(34))}"'


class Provenance:
    """Follows pointers back to where they came from, and makes the code that names their bounds.

    A local or static has its bounds beside it. An argument or a loaded pointer is looked up once,
    where it appears. A choice between pointers becomes the same choice between their bounds.
    """

    def __init__(self, function: Function, own_variables: set[str]) -> None:
        self._definitions = {i.result: i for i in function.instructions() if i.result}
        self._own_variables = own_variables
        self._known: dict[str, str] = {}
        # Lines to add after the definition of a value; under None, at the function's start.
        self.additions: dict[str | None, list[str]] = defaultdict(list)

    def split_offset(self, pointer: str) -> tuple[str, int]:
        """The pointer as another one plus a constant number of bytes."""
        total = 0
        while True:
            definition = self._definitions.get(pointer)
            match = _BYTE_OFFSET.match(definition.text if definition else pointer)
            if match is None:
                return pointer, total
            pointer, total = match[1], total + int(match[2])

    def origin(self, pointer: str) -> str:
        """The pointer from which this one is derived by arithmetic alone."""
        while True:
            definition = self._definitions.get(pointer)
            if definition is None:
                symbols = reader.symbols_in(pointer)
                return f"@{symbols[0]}" if symbols else pointer
            if definition.opcode == "getelementptr":
                pointer = reader.value_in(definition.operands[1])
            elif definition.opcode == "freeze":
                pointer = reader.value_in(definition.text)
            elif (definition.callee or "").startswith(("llvm.ptrmask", "llvm.launder")):
                pointer = reader.value_in(definition.arguments[0])
            else:
                return pointer

    def bounds(self, pointer: str) -> str:
        choices: list[Instruction] = []
        result = self._name(pointer, choices)
        while choices:
            choice = choices.pop()
            assert choice.result is not None
            line = f"{bounds_local(choice.result)} = {self._mirror(choice, choices)}"
            self.additions[choice.result].append(line)
        return result

    def _name(self, pointer: str, choices: list[Instruction]) -> str:
        origin = self.origin(pointer)
        if origin in self._known:
            return self._known[origin]
        definition = self._definitions.get(origin)
        name = bounds_local(origin) if origin[0] == "%" else f"%tw.found{len(self._known)}"
        if origin[0] == "@" and origin[1:] in self._own_variables:
            name = f"@{bounds_symbol(origin[1:])}"
        elif definition and definition.opcode in ("phi", "select"):
            choices.append(definition)
        elif definition is None or definition.opcode != "alloca":
            value = "null" if origin in ("undef", "poison") else origin
            lookup = f"{name} = call ptr @tw_bounds(ptr {value})"
            self.additions[origin if definition else None].append(lookup)
        self._known[origin] = name
        return name

    def _mirror(self, choice: Instruction, choices: list[Instruction]) -> str:
        if choice.opcode == "select":
            condition, *arms = choice.operands
            a, b = (self._name(reader.value_in(arm), choices) for arm in arms)
            return f"select {condition}, ptr {a}, ptr {b}"
        edges = filter(None, map(_INCOMING.search, choice.operands))
        return "phi ptr " + ", ".join(f"[ {self._name(e[1], choices)}, {e[2]} ]" for e in edges)
