"""Reads TTIR, as MLIR prints it in generic form with one op a line, into plain objects.

`ir/`'s parser reads it too, but takes 60 times as long, and every process must read each kernel
before it can look for its design in the cache.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tilewright.diagnostics import DesignError, InputError, Location

BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "bf16": 2, "f16": 2, "f32": 4}

_ALIAS = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_HEAD = re.compile(r'(?:(%[^"]*) = )?"([\w.]+)"\(([^)]*)\)(.*)')
_TAIL = re.compile(r".* -> (.*?)(?: loc\((.*)\))?")
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*))?(!tt\.ptr<)?(!?[\w.]+)[^,]*")
_LABEL = re.compile(r"\^\w+")
_ARGUMENT = re.compile(r"(%[^:\s]+): ([^\s,)]+)")
_PROPERTY = re.compile(r'(\w+) = (array<[^>]*>|dense<[^>]*>|"[^"]*"|[^\s,}]+)')


@dataclass(eq=False)
class Value:
    """A scalar or a block. For a pointer, `element` is the type that it points at."""

    element: str
    shape: tuple[int, ...] = ()
    is_pointer: bool = False
    name: str = ""
    op: Op | None = None


@dataclass(eq=False)
class Block:
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    label: str = ""

    def walk(self) -> Iterator[Op]:
        for op in self.ops:
            yield from op.walk()


@dataclass(eq=False)
class Op:
    name: str
    operands: list[Value]
    location: Location | None = None
    properties: dict[str, str] = field(default_factory=dict)
    results: list[Value] = field(default_factory=list)
    regions: list[Block] = field(default_factory=list)  # Or the blocks of a function.
    successors: list[str] = field(default_factory=list)

    @property
    def result(self) -> Value:
        return self.results[0]

    def number(self, name: str) -> int:
        return int(self.properties[name])

    def numbers(self, name: str) -> list[int]:
        return [int(n) for n in re.findall(r"\d+", self.properties[name].partition(":")[2])]

    def walk(self) -> Iterator[Op]:
        yield self
        for region in self.regions:
            yield from region.walk()

    def clone(self, copies: dict[Value, Value]) -> Op:
        """`copies` replaces operands, and gains the values that the op defines."""

        def fresh(values: list[Value], op: Op | None) -> list[Value]:
            copies.update((value, replace(value, op=op)) for value in values)
            return [copies[value] for value in values]

        twin = replace(self, operands=[copies.get(value, value) for value in self.operands])
        twin.regions = [
            Block(fresh(block.arguments, None), [op.clone(copies) for op in block.ops])
            for block in self.regions
        ]
        twin.results = fresh(self.results, twin)
        return twin

    def refusal(self, message: str, help: str | None = None) -> DesignError:
        return DesignError(message, self.location, help=help)


def literal(op: Op) -> str:
    """The number in an `arith.constant`, which for a block is that of all its elements."""
    text = op.properties["value"].removeprefix("dense<").removesuffix(">")
    if text.startswith(("[", '"')):
        raise op.refusal("a constant block with different elements is not supported on the NPU")
    return {"true": "1", "false": "0"}.get(text, text)


def _value(type_: str, name: str, op: Op | None = None) -> Value:
    match = _TYPE.match(type_)
    if match is None:
        raise InputError(f"cannot read the TTIR type '{type_}'")
    shape = tuple(map(int, re.findall(r"\d+", match[1] or "")))
    return Value(match[3], shape, bool(match[2]), name.lstrip("%"), op)


def _unescape(text: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else match[1]

    return re.sub(rb"\\([0-9A-F]{2}|.)", byte, text.encode()).decode(errors="replace")


class _Reader:
    def __init__(self, text: str) -> None:
        self._aliases = dict(_ALIAS.findall(text))
        self._values: dict[str, Value] = {}
        self.top = Op("", [], regions=[Block()])
        self._open: list[tuple[Op, str]] = [(self.top, "")]

    def _location(self, text: str) -> Location | None:
        """Of a call, the caller's place: the callee may be part of Triton's own library."""
        if text in self._aliases:
            return self._location(self._aliases[text])
        if match := re.fullmatch(r'"(.*)":(\d+):(\d+)', text):
            return Location(_unescape(match[1]), int(match[2]), int(match[3]))
        places = map(self._location, reversed(re.findall(r"#loc\d*", text)))
        return next(filter(None, places), None)

    def line(self, line: str) -> None:
        parent = self._open[-1][0]
        if label := _LABEL.match(line):
            if parent.regions[-1].ops:
                parent.regions.append(Block())
            parent.regions[-1].label = label[0]
            for name, type_ in _ARGUMENT.findall(line):
                self._values[name] = _value(type_, name)
                parent.regions[-1].arguments.append(self._values[name])
        elif line == "}, {":
            parent.regions.append(Block())
        elif line.startswith("})") and parent is not self.top:
            self._finish(*self._open.pop(), line)
        elif head := _HEAD.fullmatch(line):
            operands = [self._values[name] for name in head[3].split(", ") if name]
            op = Op(head[2], operands, properties=dict(_PROPERTY.findall(head[4])))
            if head[4].startswith("["):
                op.successors = _LABEL.findall(head[4])
            parent.regions[-1].ops.append(op)
            if line.endswith("({"):
                op.regions.append(Block())
                self._open.append((op, head[1] or ""))
            else:
                self._finish(op, head[1] or "", line)
        elif line and not line.startswith(("#", "//")):
            raise InputError(f"this is not TTIR in generic form: {line}")

    def _finish(self, op: Op, results: str, line: str) -> None:
        tail = _TAIL.fullmatch(line)
        if tail is None:
            raise InputError(f"this is not TTIR in generic form: {line}")
        op.location = self._location(tail[2] or "")
        names = []
        for name, _, count in (part.partition(":") for part in results.split(", ") if part):
            names += [f"{name}#{n}" for n in range(int(count))] if count else [name]
        for name, type_ in zip(names, tail[1].strip("()").split(", "), strict=False):
            self._values[name] = _value(type_, name, op)
            op.results.append(self._values[name])


def parse(text: str) -> Op:
    """The kernel's `tt.func`."""
    reader = _Reader(text)
    for line in text.splitlines():
        reader.line(line.strip())
    for op in reader.top.walk():
        if op.name == "tt.func" and op.properties.get("sym_visibility") != '"private"':
            return op
    raise InputError("the TTIR holds no kernel")
