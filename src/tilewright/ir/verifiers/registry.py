"""The table of rules by op class, and what the rules share during one verification."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from tilewright.ir.builder import OpT, Symbols, children
from tilewright.ir.dialects import aie


class Scope:
    """Indexes each symbol table once, so that verification stays linear."""

    def __init__(self) -> None:
        self._tables: dict[Operation, Symbols] = {}
        self._children: dict[tuple[Operation, type], list[Any]] = {}

    def siblings(self, op: Operation, kind: type[OpT]) -> list[OpT]:
        """The ops of one kind that stand directly inside the same op as `op`."""
        parent = op.parent_op() or op
        if (parent, kind) not in self._children:
            self._children[parent, kind] = children(parent, kind)
        return self._children[parent, kind]

    def symbols(self, user: Operation) -> Symbols:
        """The symbols of the device, or else the module, around `user`."""
        owner = user
        while (parent := owner.parent_op()) is not None:
            owner = parent
            if isinstance(owner, aie.DeviceOp | ModuleOp):
                break
        if owner not in self._tables:
            self._tables[owner] = Symbols(owner)
        return self._tables[owner]


Rule = TypeVar("Rule", bound=Callable[[Any, Scope], None])
_RULES: dict[type, list[Callable[[Any, Scope], None]]] = defaultdict(list)


def rule(*kinds: type[Operation]) -> Callable[[Rule], Rule]:
    """Makes the decorated function a rule for ops of these classes and their subclasses."""

    def register(function: Rule) -> Rule:
        for kind in kinds:
            _RULES[kind].append(function)
        return function

    return register


def check(op: Operation, scope: Scope) -> None:
    for kind in reversed(type(op).__mro__):
        for function in _RULES.get(kind, ()):
            function(op, scope)
