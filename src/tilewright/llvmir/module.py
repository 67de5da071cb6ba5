"""Blocks, functions, variables, and the module that holds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from tilewright.llvmir.instructions import Instruction
from tilewright.llvmir.metadata import Metadata
from tilewright.llvmir.types import VOID, Type
from tilewright.llvmir.values import Attributes, Global, Local, Value

_LOCAL_LINKAGES = ("private", "internal", "available_externally", "linkonce", "linkonce_odr")
_WEAK_LINKAGES = ("weak", "weak_odr", "linkonce", "linkonce_odr", "common")
LINKAGES = frozenset([*_LOCAL_LINKAGES, *_WEAK_LINKAGES, "appending", "extern_weak", "external"])


@dataclass(eq=False)
class Block:
    label: str
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]


class Parameter(NamedTuple):
    """A declaration's have no names."""

    type: Type
    name: str = ""
    attributes: Attributes = {}

    @property
    def value(self) -> Local:
        return Local(self.type, self.name)


class UnreadBody(Protocol):
    """A function's body that the parser has left for later."""

    text: str

    def blocks(self) -> list[Block]: ...

    def symbols(self) -> Iterable[str]: ...


@dataclass(eq=False, kw_only=True)
class _Symbol:
    linkage: str = ""
    # The words after the linkage, such as `dso_local` and `hidden`.
    qualifiers: tuple[str, ...] = ()
    # What follows the parameters or the value, such as `nounwind`, `#0` and `section ".text"`.
    properties: tuple[str, ...] = ()
    attachments: Mapping[str, int] = field(default_factory=dict)

    @property
    def exported(self) -> bool:
        """Whether other modules can rely on finding it here."""
        return self.linkage not in _LOCAL_LINKAGES

    @property
    def weak(self) -> bool:
        return self.linkage in _WEAK_LINKAGES

    @property
    def place(self) -> int | None:
        return self.attachments.get("dbg")


@dataclass(eq=False)
class Function(_Symbol):
    """A definition, or with no `body` a declaration."""

    name: str
    returns: Type = VOID
    parameters: Sequence[Parameter] = ()
    body: list[Block] | UnreadBody | None = None
    variadic: bool = False
    # With the calling convention.
    result_attributes: Attributes = field(default_factory=dict)

    @property
    def is_defined(self) -> bool:
        return self.body is not None

    @property
    def blocks(self) -> list[Block]:
        if self.body is None:
            return []
        if not isinstance(self.body, list):
            self.body = self.body.blocks()
        return self.body

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def definitions(self) -> dict[Value, Instruction]:
        """The instruction that makes each value, as the function stands now."""
        return {each.result: each for each in self.instructions() if each.name is not None}

    def with_attachment(self, kind: str) -> list[Instruction]:
        """Those of its instructions that have one. An unread body with none stays unread."""
        if self.body and not isinstance(self.body, list) and f"!{kind} " not in self.body.text:
            return []
        return [each for each in self.instructions() if kind in each.attachments]

    def symbols(self) -> Iterable[str]:
        """Those that its body mentions. An unread body stays so."""
        if self.body is not None and not isinstance(self.body, list):
            return self.body.symbols()
        return (v.name for i in self.instructions() for v in i.names() if isinstance(v, Global))


@dataclass(eq=False)
class Variable(_Symbol):
    """`kind` is `global`, `constant` or `alias`. A declaration has no `value`."""

    name: str
    kind: str
    type: Type
    value: Value | None = None
    align: int | None = None

    @property
    def is_defined(self) -> bool:
        return self.value is not None

    def symbols(self) -> Iterable[str]:
        """Those that its value mentions."""
        return [each.name for each in self.value.names()] if self.value else []


@dataclass(eq=False)
class Module:
    types: dict[str, Type] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    metadata: Metadata = field(default_factory=Metadata)
    # The lines that only LLVM needs to understand: the target, comdats and attribute groups.
    directives: list[str] = field(default_factory=list)

    def add(self, *symbols: Function | Variable) -> None:
        for each in symbols:
            if isinstance(each, Function):
                self.functions[each.name] = each
            else:
                self.variables[each.name] = each

    def symbols(self) -> list[Function | Variable]:
        return [*self.variables.values(), *self.functions.values()]

    def references(self) -> dict[str, list[str]]:
        """For each symbol that the module defines, the symbols that its definition mentions."""
        return {each.name: sorted({*each.symbols()}) for each in self.symbols() if each.is_defined}
