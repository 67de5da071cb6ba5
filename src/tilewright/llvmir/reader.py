"""Reads LLVM's IR text, as clang and our own back end print it, just far enough to rewrite it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

NAME = r'(?:"[^"]*"|[-\w.$]+)'
# What stands for the callee of an `asm` statement.
INLINE_ASSEMBLY = "llvm.asm"
LOCAL = re.compile(f"%{NAME}")

_STRING_OR_SYMBOL = re.compile(rf'[c%]"[^"]*"|@({NAME})')
_LABEL = re.compile(f"({NAME}):")
_TARGET = re.compile(f"label (%{NAME})")
_RESULT = re.compile(f"(%{NAME}) = ")
_ATTACHMENT = re.compile(r",? !([\w.]+) !(\d+)")
_CALL_NOISE = re.compile(r"^(?:must|no)?tail | #\d+$")
_DEFINE = re.compile(rf"(?:define|declare) (.*?)@({NAME})\((.*)\)[^()]*$")
_COMDAT = re.compile(rf',? comdat(?:\(\${NAME}\))?|,? section "[^"]*"')
_LINKAGE = re.compile(
    r"\b(?:private|internal|available_externally|linkonce(?:_odr)?|weak(?:_odr)?|common|appending"
    r"|extern_weak|external|dso_local|hidden|protected|dllexport|dllimport|thread_local"
    r"|(?:local_)?unnamed_addr) "
)
_LOCAL_LINKAGE = re.compile(r"\b(?:private|internal|available_externally|linkonce(?:_odr)?) ")
_WEAK_LINKAGE = re.compile(r"\b(?:weak|linkonce|common)(?:_odr)? ")
_PIECE = re.compile(r'"[^"]*"|[][(){}<>,]')
_TYPE = re.compile(r"<\d+ x \w+>|\{.*\}|\[.*\]|\b(?:i\d+|ptr|void|b?float|half|double)\b")
_SCALAR_BITS = {"ptr": 64, "double": 64, "float": 32, "bfloat": 16, "half": 16}
_SHAPE = re.compile(r"[<\[](\d+) x (.*)[>\]]$")


@dataclass
class Instruction:
    """`text` has neither the result's name nor attachments. Those of `!dbg` and `!llvm.loop`
    are `place` and `loop`, and `attachments` has them all.
    """

    result: str | None
    text: str
    place: int | None = None
    loop: int | None = None
    attachments: dict[str, int] = field(default_factory=dict)

    @property
    def opcode(self) -> str:
        return self.text.partition(" ")[0]

    @property
    def operands(self) -> list[str]:
        """What stands between the commas after the opcode."""
        return split_commas(self.text.partition(" ")[2])

    @property
    def callee(self) -> str | None:
        """The called symbol: empty for an indirect call, and None for any other instruction."""
        if self.opcode != "call":
            return None
        if " asm " in self.text:
            return INLINE_ASSEMBLY
        match = re.search(rf"([@%])({NAME})\(", self.text)
        return match[2] if match and match[1] == "@" else ""

    @property
    def arguments(self) -> list[str]:
        match = re.search(rf"[@%]{NAME}\((.*)\)", self.text)
        return split_commas(match[1]) if match else []

    @property
    def targets(self) -> list[str]:
        return _TARGET.findall(self.text)

    def __str__(self) -> str:
        return f"{self.result} = {self.text}" if self.result else self.text


@dataclass
class Block:
    label: str
    instructions: list[Instruction] = field(default_factory=list)


@dataclass
class Function:
    """A definition, or with no blocks a declaration. `returns` includes the convention."""

    name: str
    returns: str
    parameters: list[str]
    exported: bool
    blocks: list[Block] = field(default_factory=list)
    weak: bool = False
    place: int | None = None

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions


@dataclass
class Variable:
    """`kind` is `global`, `constant` or `alias`. A declaration has no `value`."""

    name: str
    kind: str
    type: str
    value: str
    exported: bool
    weak: bool = False
    align: int = 0


@dataclass
class Module:
    types: list[str] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    metadata: dict[int, str] = field(default_factory=dict)


def split_commas(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for match in _PIECE.finditer(text):
        piece = match[0]
        if piece == "," and depth == 0:
            parts.append(text[start : match.start()].strip())
            start = match.end()
        elif len(piece) == 1:
            depth += (piece in "([{<") - (piece in ")]}>")
    return [*parts, text[start:].strip()] if text.strip() else parts


def type_in(text: str) -> str:
    """The type of an operand, parameter or result, without the attributes around it."""
    match = _TYPE.search(re.sub(r"\b(?:range|nofpclass)\([^)]*\)", "", text))
    return match[0] if match else text.split()[0]


def value_in(operand: str) -> str:
    """The value of an operand such as `ptr align 4 %p`. It may be a constant expression."""
    match = re.search(rf"(?:\b(?:getelementptr|inttoptr|ptrtoint)\b.*|[%@]{NAME}|\S+)$", operand)
    return match[0] if match else operand


def type_bits(type_: str) -> int | None:
    """The size of a scalar, a vector or an array of them. Structures have none here."""
    if shape := _SHAPE.match(type_):
        element = type_bits(shape[2])
        return element and int(shape[1]) * element
    return int(type_[1:]) if re.fullmatch(r"i\d+", type_) else _SCALAR_BITS.get(type_)


def least_bytes(type_: str, module: Module) -> int:
    """The size of any type, not counting the padding in structures."""
    if type_.startswith("%"):
        start = f"{type_} = type "
        return least_bytes(
            next(t for t in module.types if t.startswith(start))[len(start) :], module
        )
    if type_.startswith(("{", "<{")):
        fields = split_commas(type_.strip("<>")[1:-1] if type_[0] == "<" else type_[1:-1])
        return sum(least_bytes(field, module) for field in fields)
    if shape := _SHAPE.match(type_):
        return int(shape[1]) * least_bytes(shape[2], module)
    return (type_bits(type_) or 0) // 8


def symbols_in(text: str) -> list[str]:
    return [name for name in _STRING_OR_SYMBOL.findall(text) if name]


def rename_symbols(text: str, rename: Callable[[str], str]) -> str:
    return _STRING_OR_SYMBOL.sub(lambda m: f"@{rename(m[1])}" if m[1] else m[0], text)


def escape(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)


def unescape(text: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode())

    return re.sub(rb"\\(\\|[0-9A-F]{2})", byte, text.encode()).decode(errors="surrogateescape")


def _instruction(line: str) -> Instruction:
    nodes = {}
    if " !" in line:
        nodes = {kind: int(number) for kind, number in _ATTACHMENT.findall(line)}
        line = _ATTACHMENT.sub("", line)
    result = _RESULT.match(line)
    text = _CALL_NOISE.sub("", line[result.end() :] if result else line)
    return Instruction(
        result[1] if result else None, text, nodes.get("dbg"), nodes.get("llvm.loop"), nodes
    )


def _function(line: str) -> Function:
    match = _DEFINE.match(_COMDAT.sub("", _ATTACHMENT.sub("", line)))
    if match is None:
        raise ValueError(f"cannot read the LLVM function {line!r}")
    exported = not _LOCAL_LINKAGE.search(match[1])
    returns, is_weak = _LINKAGE.sub("", match[1]).strip(), bool(_WEAK_LINKAGE.search(match[1]))
    place = next((int(node) for kind, node in _ATTACHMENT.findall(line) if kind == "dbg"), None)
    return Function(match[2], returns, split_commas(match[3]), exported, [], is_weak, place)


def _variable(line: str) -> Variable:
    match = re.match(rf"@({NAME}) = (.*?)\b(global|constant|alias) (.*)", line)
    if match is None:
        raise ValueError(f"cannot read the LLVM variable {line!r}")
    name, linkage, kind, rest = match.groups()
    exported = not _LOCAL_LINKAGE.search(linkage)
    first, *others = split_commas(rest)
    if kind == "alias":
        return Variable(name, kind, first, others[0], exported)
    depth = end = 0
    for piece in re.finditer(r'"[^"]*"|[][{}<> ]', f"{first} "):
        depth += (piece[0] in "[{<") - (piece[0] in "]}>")
        if piece[0] == " " and depth == 0:
            end = piece.start()
            break
    align = next((int(other[6:]) for other in others if other.startswith("align ")), 0)
    is_weak = bool(_WEAK_LINKAGE.search(linkage))
    return Variable(name, kind, first[:end], first[end + 1 :], exported, is_weak, align)


def _read_body(function: Function, lines: Iterator[str]) -> None:
    for line in lines:
        if line == "}":
            return
        if label := _LABEL.match(line):
            function.blocks.append(Block(f"%{label[1]}"))
        elif (text := line.strip()) and not text.startswith((";", "#dbg")):
            if text.startswith("switch "):
                while not line.lstrip().startswith("]"):
                    line = next(lines)
                    text += f" {line.strip()}"
            if not function.blocks:
                unnamed = sum(bool(re.search(r"%\d+$", p)) for p in function.parameters)
                function.blocks.append(Block(f"%{unnamed}"))
            function.blocks[-1].instructions.append(_instruction(text))


def parse(text: str) -> Module:
    module = Module()
    lines = iter(text.split("\n"))
    for line in lines:
        if line.startswith("!"):
            number, _, node = line[1:].partition(" = ")
            if number.isdigit():
                module.metadata[int(number)] = node
        elif line.startswith("%"):
            module.types.append(line)
        elif line.startswith("@"):
            variable = _variable(line)
            module.variables[variable.name] = variable
        elif line.startswith(("define ", "declare ")):
            function = _function(line)
            module.functions[function.name] = function
            if line.startswith("define "):
                _read_body(function, lines)
    return module


def references(module: Module) -> dict[str, list[str]]:
    """For each symbol that the module defines, the symbols that its definition mentions."""
    texts = {name: variable.value for name, variable in module.variables.items() if variable.value}
    for name, function in module.functions.items():
        if function.blocks:
            texts[name] = "\n".join(i.text for i in function.instructions() if "@" in i.text)
    return {name: sorted(set(symbols_in(text))) for name, text in texts.items()}
