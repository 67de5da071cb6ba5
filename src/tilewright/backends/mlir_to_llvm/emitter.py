"""The state of lowering: one function's blocks and values, and the module around it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from xdsl.dialects import func
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from tilewright import ir
from tilewright.backends.mlir_to_llvm import values
from tilewright.backends.mlir_to_llvm.values import INDEX, MemRef, Value
from tilewright.diagnostics import DesignError
from tilewright.ir.builder import Symbols
from tilewright.ir.dialects import aie
from tilewright.llvmir import mangled

Lowering = Callable[["Emitter", Any], Value | Sequence[Value] | None]
LoweringT = TypeVar("LoweringT", bound=Lowering)


class Table(dict[str, Lowering]):
    """Lowerings by op name. Each returns the values of its op's results."""

    def lowers(self, *names: str) -> Callable[[LoweringT], LoweringT]:
        def register(lowering: LoweringT) -> LoweringT:
            self.update(dict.fromkeys(names, lowering))
            return lowering

        return register


class Machine(Protocol):
    """What a back end decides. Lock ids, lock values and stream words are `i32`."""

    def buffer(self, code: Emitter, buffer: aie.BufferOp) -> str: ...
    def lock(self, code: Emitter, lock: aie.LockOp) -> str: ...
    def use_lock(self, code: Emitter, op: aie.UseLockOp, lock: str, value: str) -> None: ...
    def event(self, code: Emitter, number: int) -> None: ...
    def get_word(self, code: Emitter) -> str: ...
    def put_word(self, code: Emitter, word: str) -> None: ...
    def get_cascade(self, code: Emitter) -> str: ...
    def put_cascade(self, code: Emitter, words: str) -> None: ...
    def abort(self, code: Emitter, reason: str) -> None: ...
    def kernel(self, code: Emitter, callee: func.FuncOp, returns: str, types: list[str]) -> str: ...

    def attachment(self, op: Operation, kind: str, name: str) -> str:
        """What to append to the instructions of an op at which the core can wait or fail."""


@dataclass
class Label:
    """A block that may have arguments. Its phis grow as edges to it are made."""

    name: str
    types: Sequence[Attribute] = ()
    edges: list[tuple[str, list[str]]] = field(default_factory=list)

    def lines(self) -> list[str]:
        lines = [f"{self.name}:"]
        for index, type_ in enumerate(values.flat_types(self.types)):
            incoming = ", ".join(f"[ {words[index]}, %{source} ]" for source, words in self.edges)
            text = f"phi {type_} {incoming}" if incoming else f"freeze {type_} poison"
            lines.append(f"  %{self.name}.{index} = {text}")
        return lines


class Emitter:
    """Builds one function."""

    def __init__(self, module: ModuleEmitter, owner: Operation) -> None:
        self.module = module
        self.machine = module.machine
        self._owner = owner
        self._values: dict[SSAValue, Value] = {}
        self._entry: list[str | Label] = []
        self._body: list[str | Label] = []
        self._lines = self._body
        self._count = 0
        self._attachment = ""
        self._labels: dict[Block, Label] = {}
        self._current = "start"

    def emit(self, text: str, stem: str = "v") -> str:
        self._count += 1
        name = f"%{stem}.{self._count}"
        self.do(f"{name} = {text}")
        return name

    def do(self, text: str) -> None:
        self._lines.append(f"  {text}{self._attachment}")

    def emit_at_entry(self, text: str, stem: str) -> str:
        lines, self._lines = self._lines, self._entry
        name = self.emit(text, stem)
        self._lines = lines
        return name

    def call(self, returns: str, name: str, *arguments: tuple[str, str]) -> str:
        """Calls an external function with typed arguments, and declares it."""
        self.module.declare(
            name, f"declare {returns} @{name}({', '.join(t for t, _ in arguments)})"
        )
        text = f"call {returns} @{name}({', '.join(f'{t} {v}' for t, v in arguments)})"
        if returns != "void":
            return self.emit(text)
        self.do(text)
        return ""

    def intrinsic(self, name: str, type_: str, *operands: str) -> str:
        return self.call(type_, f"llvm.{name}.{mangled(type_)}", *((type_, v) for v in operands))

    def mark(self, op: Operation, kind: str, name: str = "") -> None:
        """Makes the rest of this op's instructions a site."""
        self._attachment = self.machine.attachment(op, kind, name)

    def resize(self, value: str, have: str, want: str, signed: bool = True) -> str:
        if have == want:
            return value
        narrower = values.element_bits(want) < values.element_bits(have)
        return self.emit(
            f"{'trunc' if narrower else 'sext' if signed else 'zext'} {have} {value} to {want}"
        )

    def add(self, a: int | str, b: int | str) -> int | str:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return a if b == 0 else b if a == 0 else self.emit(f"add {INDEX} {a}, {b}")

    def multiply(self, a: int | str, b: int | str) -> int | str:
        if isinstance(a, int) and isinstance(b, int):
            return a * b
        if 0 in (a, b):
            return 0
        return a if b == 1 else b if a == 1 else self.emit(f"mul {INDEX} {a}, {b}")

    def get(self, value: SSAValue) -> Value:
        if value not in self._values:
            owner = value.owner
            if not isinstance(owner, Operation) or self._owner.is_ancestor(owner):
                raise DesignError("this op uses a value before it is defined")
            # What the device defines is computed once, on entry.
            saved = self._lines, self._attachment
            self._lines = self._entry
            self.lower(owner)
            self._lines, self._attachment = saved
        return self._values[value]

    def scalar(self, value: SSAValue) -> str:
        found = self.get(value)
        return found if isinstance(found, str) else found.base

    def number(self, value: SSAValue | int) -> int | str:
        """An index, as an `int` if it is a constant."""
        if isinstance(value, int):
            return value
        text = self.scalar(value)
        if text.lstrip("-").isdigit():
            return int(text)
        return self.resize(text, values.llvm_type(value.type), INDEX)

    def typed(self, value: SSAValue) -> str:
        return f"{values.llvm_type(value.type)} {self.scalar(value)}"

    def memref(self, value: SSAValue) -> MemRef:
        found = self.get(value)
        if not isinstance(found, MemRef):
            raise DesignError(f"expected a memref, but this is {value.type}")
        return found

    def words(self, operands: Iterable[SSAValue]) -> list[str]:
        return [word for v in operands for word in values.flatten(self.get(v), v.type)]

    def bind(self, names: Iterable[SSAValue], found: Iterable[Value]) -> None:
        self._values.update(zip(names, found, strict=True))

    def label(self, types: Sequence[Attribute] = ()) -> Label:
        self._count += 1
        return Label(f"b{self._count}", types)

    def label_of(self, block: Block) -> Label:
        if block not in self._labels:
            self._labels[block] = self.label(block.arg_types)
        return self._labels[block]

    def begin(self, label: Label) -> list[Value]:
        """Continues in a new block, and returns its arguments."""
        self._lines.append(label)
        self._current = label.name
        words = (f"%{label.name}.{i}" for i in range(len(values.flat_types(label.types))))
        return [values.unflatten(words, type_) for type_ in label.types]

    def jump(self, label: Label, words: Sequence[str] = ()) -> None:
        label.edges.append((self._current, list(words)))
        self.do(f"br label %{label.name}")

    def branch(self, condition: str) -> tuple[Label, Label]:
        """Ends the block with a choice between two new ones."""
        yes, no = self.label(), self.label()
        self.do(f"br i1 {condition}, label %{yes.name}, label %{no.name}")
        return yes, no

    def lower(self, op: Operation) -> None:
        self._attachment = ""
        try:
            lowering = self.module.lowerings.get(op.name)
            if lowering is None:
                raise DesignError(f"'{op.name}' cannot be compiled for a core", kind="unmodelled")
            found = lowering(self, op)
        except DesignError as error:
            if error.diagnostic.location is not None:
                raise
            told = error.diagnostic
            where = ir.location_of(op)
            raise DesignError(told.message, where, help=told.help, kind=told.kind) from None
        self._attachment = ""
        self.bind(op.results, [found] if isinstance(found, str | MemRef) else found or [])

    def inline(self, region: Region, arguments: Sequence[Value], after: Label) -> None:
        """Lowers a region in place. Whatever it yields goes to `after`."""
        if not region.blocks:
            return self.jump(after)
        for block in _in_dominance_order(region):
            entered = arguments if block is region.first_block else self.begin(self.label_of(block))
            self.bind(block.args, entered)
            yielded = self.lower_block(block)
            if yielded is not None:
                self.jump(after, self.words(yielded))
        return None

    def lower_block(self, block: Block) -> Sequence[SSAValue] | None:
        """Returns what the block yields, or None if it branches."""
        for op in block.ops:
            if op.name in _YIELDS:
                return tuple(op.operands)
            self.lower(op)
        return None if block.last_op and block.last_op.successors else ()

    def define(self, header: str, region: Region, results: Sequence[Attribute]) -> str:
        parameters = values.flat_types(region.blocks[0].arg_types)
        names = iter([f"%p{index}" for index in range(len(parameters))])
        arguments = [values.unflatten(names, type_) for type_ in region.blocks[0].arg_types]
        end = self.label(results)
        self.inline(region, arguments, end)
        self.begin(end)
        returns, flat = result_type(results), values.flat_types(results)
        result = f"%{end.name}.0" if len(flat) == 1 else "poison" if flat else ""
        for index, type_ in enumerate(flat if len(flat) > 1 else ()):
            result = self.emit(
                f"insertvalue {returns} {result}, {type_} %{end.name}.{index}, {index}"
            )
        self.do(f"ret {returns} {result}".rstrip())
        signature = ", ".join(f"{type_} %p{index}" for index, type_ in enumerate(parameters))
        lines = [f"define {header.format(returns)}({signature}) {{", "entry:"]
        for item in (*self._entry, "  br label %start", "start:", *self._body):
            lines += item.lines() if isinstance(item, Label) else [item]
        return "\n".join([*lines, "}"])


_YIELDS = frozenset(
    ["scf.yield", "scf.condition", "scf.reduce", "affine.yield", "func.return", "aie.end",
     "memref.alloca_scope.return"]
)  # fmt: skip


def result_type(results: Sequence[Attribute]) -> str:
    flat = values.flat_types(results)
    return "void" if not flat else flat[0] if len(flat) == 1 else f"{{ {', '.join(flat)} }}"


def _in_dominance_order(region: Region) -> list[Block]:
    """The reachable blocks, each after all that dominate it."""

    def successors(block: Block) -> list[Block]:
        return list(block.last_op.successors) if block.last_op else []

    finished: list[Block] = []
    seen = {region.blocks[0]}
    path = [(region.blocks[0], successors(region.blocks[0]))]
    while path:
        if not path[-1][1]:
            finished.append(path.pop()[0])
        elif (following := path[-1][1].pop()) not in seen:
            seen.add(following)
            path.append((following, successors(following)))
    return finished[::-1]


def scopes_of(device: aie.DeviceOp) -> list[Symbols]:
    """A core sees the symbols of its device, and then those of the module around it."""
    return [Symbols(op) for op in (device, device.parent_op()) if op is not None]


class ModuleEmitter:
    """Builds the module of one core. Its names do not depend on which core that is.

    `compares_extrema` is for a code generator with no rule for the minimum and maximum of floats.
    """

    def __init__(
        self,
        machine: Machine,
        lowerings: Mapping[str, Lowering],
        scopes: Sequence[Symbols],
        *,
        compares_extrema: bool = False,
    ) -> None:
        self.compares_extrema = compares_extrema
        self.machine = machine
        self.lowerings = lowerings
        self._scopes = scopes
        self._declarations: dict[str, str] = {}
        self._names: dict[Operation, str] = {}
        self._pending: list[func.FuncOp] = []

    def declare(self, name: str, line: str) -> None:
        self._declarations.setdefault(name, line)

    def symbol(self, name: str) -> Operation:
        for scope in self._scopes:
            if found := scope.find(name, Operation):
                return found
        raise DesignError(f"there is no symbol named '{name}'")

    def name_of(self, op: Operation, stem: str) -> str:
        """The module's name for a function with a body, which is then lowered, or for a global."""
        if op not in self._names:
            self._names[op] = f"m{len(self._names)}.{re.sub('[^A-Za-z0-9_]', '', stem)}"
            if isinstance(op, func.FuncOp):
                self._pending.append(op)
        return self._names[op]

    def lower_core(self, core: aie.CoreOp, name: str) -> str:
        functions = [Emitter(self, core).define(f"{{}} @{name}", core.body, ())]
        while self._pending:
            op = self._pending.pop()
            header = f"internal {{}} @{self._names[op]}"
            functions.append(
                Emitter(self, op).define(header, op.body, op.function_type.outputs.data)
            )
        return "\n".join([*self._declarations.values(), *functions, ""])
