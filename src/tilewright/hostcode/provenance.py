"""Finds, for each pointer of a function, the object whose bounds it has to stay within."""

from __future__ import annotations

from collections import defaultdict

from tilewright.llvmir import (
    Builder,
    Expression,
    Function,
    Global,
    Instruction,
    Int,
    Local,
    Special,
    Value,
)
from tilewright.llvmir.types import I8, POINTER, array
from tilewright.llvmir.values import NULL, symbol

BOUNDS_TYPE = array(5, POINTER)
_SAME_OBJECT = ("llvm.ptrmask", "llvm.launder")


def bounds_symbol(variable: str) -> Global:
    return symbol(f"tw.bounds.{variable}")


def bounds_local(pointer: Local) -> Local:
    return Local(POINTER, f"tw.bounds.{pointer.name}")


class Provenance:
    """Follows pointers back to where they came from, and makes the code that names their bounds.

    A local or static has its bounds beside it. An argument or a loaded pointer is looked up once,
    where it appears. A choice between pointers becomes the same choice between their bounds.
    """

    def __init__(self, function: Function, own_variables: set[str]) -> None:
        self._definitions = function.definitions()
        self._own_variables = own_variables
        self._b = Builder("tw.found")
        self._known: dict[Value, Value] = {}
        # Remembered, since a pointer that steps through straight code makes one long chain.
        self._origins: dict[Value, Value] = {}
        self._splits: dict[Value, tuple[Value, int]] = {}
        # What to add after an instruction; under None, at the function's start.
        self.additions: dict[Instruction | None, list[Instruction]] = defaultdict(list)

    def _byte_step(self, pointer: Value) -> tuple[Value, int] | None:
        made = pointer if isinstance(pointer, Expression) else self._definitions.get(pointer)
        if made and made.opcode == "getelementptr" and made.source_type == I8:
            if isinstance(offset := made.operands[-1], Int):
                return made.operands[0], offset.value
        return None

    def split_offset(self, pointer: Value) -> tuple[Value, int]:
        """The pointer as another one plus a constant number of bytes."""
        chain = []
        while pointer not in self._splits and (step := self._byte_step(pointer)):
            chain.append((pointer, step[1]))
            pointer = step[0]
        base, total = self._splits.get(pointer, (pointer, 0))
        for link, offset in reversed(chain):
            total += offset
            self._splits[link] = base, total
        return base, total

    def _derived_from(self, pointer: Value) -> Value | None:
        if (made := self._definitions.get(pointer)) is None:
            return next(iter(pointer.names()), None) if isinstance(pointer, Expression) else None
        if made.opcode in ("getelementptr", "freeze") or made.callee_name.startswith(_SAME_OBJECT):
            return made.operands[0]
        return None

    def origin(self, pointer: Value) -> Value:
        """The pointer from which this one is derived by arithmetic alone."""
        chain = []
        while pointer not in self._origins and (earlier := self._derived_from(pointer)):
            chain.append(pointer)
            pointer = earlier
        origin = self._origins.get(pointer, pointer)
        self._origins.update(dict.fromkeys(chain, origin))
        return origin

    def sole_argument(self, pointer: Value) -> Value | None:
        """The function's argument from which a pointer comes, whichever way was taken."""
        seen, roots, pending = set(), set(), [pointer]
        while pending:
            if (origin := self.origin(pending.pop())) in seen:
                continue
            seen.add(origin)
            if (made := self._definitions.get(origin)) and made.opcode == "phi":
                pending += made.operands
            else:
                roots.add(origin)
        root = roots.pop() if len(roots) == 1 else None
        return root if isinstance(root, Local) and root not in self._definitions else None

    def bounds(self, pointer: Value) -> Value:
        choices: list[Instruction] = []
        result = self._name(pointer, choices)
        while choices:
            self._mirror(choices.pop(), choices)
        return result

    def _name(self, pointer: Value, choices: list[Instruction]) -> Value:
        origin = self.origin(pointer)
        if origin in self._known:
            return self._known[origin]
        made = self._definitions.get(origin)
        if isinstance(origin, Global) and origin.name in self._own_variables:
            bounds: Value = bounds_symbol(origin.name)
        elif made and made.opcode in ("phi", "select", "alloca"):
            bounds = bounds_local(made.result)
            choices += [made] if made.opcode != "alloca" else []
        else:
            value = NULL if isinstance(origin, Special) else origin
            bounds = self._b.call("tw_bounds", value, returns=POINTER)
            self.additions[made] += self._b.take()
        self._known[origin] = bounds
        return bounds

    def _mirror(self, choice: Instruction, choices: list[Instruction]) -> None:
        name = bounds_local(choice.result).name
        if choice.opcode == "select":
            condition, *arms = choice.operands
            self._b.op("select", condition, *[self._name(arm, choices) for arm in arms], name=name)
        else:
            edges = [(self._name(value, choices), label) for value, label in choice.incoming]
            self._b.phi(*edges, name=name)
        self.additions[choice] += self._b.take()
