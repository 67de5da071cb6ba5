"""Reads LLVM's text, laid out in lines as LLVM prints it.

Function bodies and metadata nodes are read when they are first asked for, since a program uses a
small part of what a kernel's headers define. Exception handling, operand bundles and address
spaces, which no core has, are refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from tilewright.llvmir.instructions import (
    BINARY,
    CASTS,
    COMPARISONS,
    Call,
    Instruction,
    result_type,
)
from tilewright.llvmir.metadata import Metadata, Node, Ref
from tilewright.llvmir.module import LINKAGES, Block, Function, Module, Parameter, Variable
from tilewright.llvmir.names import unquoted
from tilewright.llvmir.tokens import Tokens, TypeTable, symbols_in
from tilewright.llvmir.types import POINTER, VOID, Type

_TYPE_DEFINITION = re.compile(r'^%("[^"]*"|\S+) = type (.*)', re.M)
_ENTITY = re.compile(r"^(define .*)\{\s*\n((?:[^}\n].*\n|\n)*+)\}|^([^\s;%].*)", re.M)
_PLAIN_LOCATION = re.compile(r"!DILocation\((?:\w+: !?\d+(?:, )?)+\)")
_NUMERIC_FIELD = re.compile(r"(\w+): (!?)(\d+)")
_FAST_MATH = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "fast")
_QUALIFIERS = ("dso_local", "dso_preemptable", "hidden", "protected", "dllimport", "dllexport")
_TAILS = ("tail", "musttail", "notail")


def _label(t: Tokens) -> str:
    t.expect("label")
    return t.name("%")


def _goes_on(t: Tokens) -> bool:
    """Steps over a comma, if an operand follows it."""
    return t.next == "," and t.second[0] != "!" and t.second != "align" and t.accept(",")


def _binary(t: Tokens, opcode: str) -> Instruction:
    flags, left = t.flags(), t.typed()
    t.expect(",")
    operands = left, t.value(left.type)
    if opcode in COMPARISONS:
        type_ = result_type(opcode, operands)
        return Instruction(opcode, type_, operands, flags=flags[:-1], predicate=flags[-1])
    return Instruction(opcode, left.type, operands, flags=flags)


def _cast(t: Tokens, opcode: str) -> Instruction:
    flags, operand = t.flags(), t.typed()
    t.expect("," if opcode == "va_arg" else "to")
    return Instruction(opcode, t.type(), (operand,), flags=flags)


def _listed(t: Tokens, opcode: str) -> Instruction:
    """An instruction whose operands each have their type before them."""
    made = Instruction(opcode, VOID, flags=t.flags())
    stated = t.type() if opcode in ("load", "alloca", "getelementptr") else None
    made.operands = operands = [] if stated else [t.typed()]
    while _goes_on(t):
        if t.next.isdigit():
            made.indices += (t.integer(),)
        else:
            operands.append(t.typed())
    while t.next[0].isalpha():
        made.ordering += (t.word(),)
    if opcode == "atomicrmw":
        made.flags, made.predicate = made.flags[:-1], made.flags[-1]
    if opcode == "load" and stated:
        made.type = stated
    else:
        made.type = POINTER if opcode == "alloca" else result_type(opcode, operands, made.indices)
        made.source_type = stated
    return made


def _bare(t: Tokens, opcode: str) -> Instruction:
    made = Instruction(opcode, VOID)
    while t.next[0].isalpha():
        made.ordering += (t.word(),)
    return made


def _return(t: Tokens, opcode: str) -> Instruction:
    return Instruction(opcode, VOID, () if t.accept("void") else (t.typed(),))


def _phi(t: Tokens, opcode: str) -> Instruction:
    flags, type_, operands, labels = t.flags(), t.type(), [], []
    while t.accept("["):
        operands.append(t.value(type_))
        t.expect(",")
        labels.append(t.name("%"))
        t.expect("]")
        _goes_on(t)
    return Instruction(opcode, type_, operands, flags=flags, labels=labels)


def _branch(t: Tokens, opcode: str) -> Instruction:
    operands = [] if t.next == "label" else [t.typed()]
    labels = [] if operands else [_label(t)]
    while _goes_on(t) and t.next == "label":
        labels.append(_label(t))
    if t.accept("["):
        for _ in t.items("]"):
            if t.accept("\n"):
                continue
            if opcode == "switch":
                operands.append(t.typed())
                t.expect(",")
            labels.append(_label(t))
    return Instruction(opcode, VOID, operands, labels=labels)


def _call(t: Tokens, opcode: str) -> Instruction:
    tail, opcode = (opcode, t.take()) if opcode in _TAILS else ("", opcode)
    flags = []
    while t.next in _FAST_MATH:
        flags.append(t.take())
    result_attributes, type_ = t.attributes(), t.type()
    signature, type_ = (type_, type_.members[0]) if type_.kind == "function" else (None, type_)
    callee = t.value(POINTER)
    t.expect("(")
    arguments = [t.argument() for _ in t.items(")")]
    properties, labels = [], []
    while t.next[0] == "#" or (t.next[0].isalpha() and t.next != "to"):
        properties.append(t.word())
    if opcode == "callbr":
        t.accept("\n")
        t.expect("to")
        labels.append(_label(t))
        t.expect("[")
        labels += [_label(t) for _ in t.items("]")]
    return Call(
        opcode,
        type_,
        [value for value, _ in arguments],
        flags=tuple(flags),
        labels=labels,
        callee=callee,
        attributes=[attributes for _, attributes in arguments],
        result_attributes=result_attributes,
        function_attributes=tuple(properties),
        signature=signature,
        tail=tail,
    )


_LISTED = (
    "load store alloca getelementptr select freeze fneg extractelement insertelement "
    "shufflevector extractvalue insertvalue atomicrmw cmpxchg"
)
_FORMS: dict[str, Callable[[Tokens, str], Instruction]] = {
    **dict.fromkeys([*BINARY, *COMPARISONS], _binary),
    **dict.fromkeys([*CASTS, "va_arg"], _cast),
    **dict.fromkeys(_LISTED.split(), _listed),
    **dict.fromkeys(["br", "switch", "indirectbr"], _branch),
    **dict.fromkeys(["call", "callbr", *_TAILS], _call),
    **dict.fromkeys(["fence", "unreachable"], _bare),
    "ret": _return,
    "phi": _phi,
}


def _attachment(t: Tokens) -> dict[str, int]:
    return {t.name("!"): t.node_number()}


def _instruction(t: Tokens) -> Instruction:
    name = None
    if t.next[0] == "%":
        name = t.name("%")
        t.expect("=")
    if t.next not in _FORMS:
        t.fail("an instruction")
    opcode = t.take()
    made = _FORMS[opcode](t, opcode)
    made.name = name
    while t.accept(","):
        if t.accept("align"):
            made.align = t.integer()
        else:
            made.attachments = {**made.attachments, **_attachment(t)}
    t.expect("\n")
    return made


class _Body:
    """`entry` is the label that the first block has if it states none."""

    def __init__(self, text: str, table: TypeTable, entry: str) -> None:
        self.text, self._table, self._entry = text, table, entry

    def symbols(self) -> Iterable[str]:
        return symbols_in(self.text)

    def blocks(self) -> list[Block]:
        t, blocks = Tokens(self.text, self._table), []
        records: tuple[str, ...] = ()
        while t.next:
            if t.next == "\n":
                t.take()
            elif t.second == ":":
                blocks.append(Block(unquoted(t.take())))
                t.take()
            elif t.next[0] == "#":
                records += (t.word(),)
            else:
                blocks = blocks or [Block(self._entry)]
                blocks[-1].instructions.append(_instruction(t))
                blocks[-1].terminator.records, records = records, ()
        return blocks


def _function(t: Tokens) -> Function:
    t.take()
    attachments: dict[str, int] = {}
    qualifiers, parameters, variadic, properties = [], [], False, []
    while t.next[0] == "!":
        attachments |= _attachment(t)
    linkage = t.take() if t.next in LINKAGES else ""
    while t.next in _QUALIFIERS:
        qualifiers.append(t.take())
    result_attributes, returns, name = t.attributes(), t.type(), t.name("@")
    t.expect("(")
    for _ in t.items(")"):
        if not (variadic := t.accept("...")):
            type_, attributes = t.type(), t.attributes()
            parameters.append(Parameter(type_, t.name("%") if t.next[0] == "%" else "", attributes))
    while t.next != "\n":
        if t.next[0] == "!":
            attachments |= _attachment(t)
        else:
            properties.append(t.word())
    return Function(
        name,
        returns,
        parameters,
        variadic=variadic,
        result_attributes=result_attributes,
        linkage=linkage,
        qualifiers=tuple(qualifiers),
        properties=tuple(properties),
        attachments=attachments,
    )


def _variable(t: Tokens) -> Variable:
    name, qualifiers = t.name("@"), []
    t.expect("=")
    linkage = t.take() if t.next in LINKAGES else ""
    while t.next not in ("global", "constant", "alias"):
        qualifiers.append(t.word())
    made = Variable(name, t.take(), t.type(), linkage=linkage, qualifiers=tuple(qualifiers))
    if made.kind == "alias":
        t.expect(",")
        made.value = t.typed() if t.at_type() else t.value(POINTER)
    elif t.next not in (",", "\n"):
        made.value = t.value(made.type)
    while t.accept(","):
        if t.accept("align"):
            made.align = t.integer()
        elif t.next[0] == "!":
            made.attachments = {**made.attachments, **_attachment(t)}
        else:
            word = t.word()
            made.properties += (f"{word} {t.take()}" if t.next[0] == '"' else word,)
    return made


def _node(text: str, table: TypeTable) -> Node:
    """Nearly all nodes are plain locations, which need no tokens."""
    if not _PLAIN_LOCATION.fullmatch(text):
        return Tokens(text, table).node()
    fields = {k: Ref(int(n)) if mark else int(n) for k, mark, n in _NUMERIC_FIELD.findall(text)}
    return Node("DILocation", (), fields)


def parse_type(text: str) -> Type:
    return Tokens(text, TypeTable()).type()


def parse(text: str) -> Module:
    text, table = text.replace("\r\n", "\n"), TypeTable()
    definitions = _TYPE_DEFINITION.findall(text)
    table.unread = {unquoted(name): body for name, body in definitions}
    module = Module(metadata=Metadata(lambda node: _node(node, table)))
    module.types = {unquoted(name): table[f"%{name}"] for name, _ in definitions}
    for header, body, line in _ENTITY.findall(text):
        if header:
            module.add(function := _function(Tokens(header, table)))
            unnamed = sum(not each.name or each.name.isdigit() for each in function.parameters)
            function.body = _Body(body, table, str(unnamed))
        elif line[0] == "!":
            name, _, node = line[1:].partition(" = ")
            if name.isdigit():
                module.metadata.entries[int(name)] = node
            else:
                module.metadata.named[name] = Tokens(node, table).node()
        elif line[0] == "@":
            module.add(_variable(Tokens(line, table)))
        elif line.startswith("declare "):
            module.add(_function(Tokens(line, table)))
        elif line.startswith(("source_filename", "target ", "attributes ", "module asm", "$")):
            module.directives.append(line)
        else:
            Tokens(line, table).fail("a declaration, or a definition that ends in '}'")
    return module
