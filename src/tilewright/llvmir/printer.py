"""Writes LLVM's text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

from tilewright.llvmir import values
from tilewright.llvmir.instructions import BINARY, CASTS, COMPARISONS, Call, Instruction
from tilewright.llvmir.metadata import Field, Keyword, Node, Ref
from tilewright.llvmir.module import Function, Module, Variable
from tilewright.llvmir.names import escape, quoted
from tilewright.llvmir.values import Attributes, Value

_BRACKETS = {"vector": "<{}>", "array": "[{}]", "struct": "{{ {} }}", "packed": "<{{ {} }}>"}
_FLOAT_LETTERS = {"bfloat": "R", "half": "H", "x86_fp80": "K", "fp128": "L"}


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _attributes(attributes: Attributes) -> list[str]:
    return [
        name if given is None else f"align {given}" if name == "align" else f"{name}({given})"
        for name, given in attributes.items()
    ]


def _attachments(attachments: Mapping[str, int]) -> list[str]:
    return [f"!{kind} !{number}" for kind, number in attachments.items()]


def _labels(labels: Iterable[str]) -> list[str]:
    return [f"label %{quoted(label)}" for label in labels]


class Printer:
    """`rename` gives the name that each symbol has in the text."""

    def __init__(self, rename: Callable[[str], str] | None = None) -> None:
        self._rename = rename
        # By identity, since the parser shares equal vectors. Each entry keeps its constant alive.
        self._aggregates: dict[int, tuple[Value, str]] = {}

    def _symbol(self, name: str) -> str:
        return f"@{quoted(self._rename(name) if self._rename else name)}"

    def typed(self, value: Value) -> str:
        return f"{value.type.spelling} {self.value(value)}"

    def _list(self, operands: Iterable[Value]) -> str:
        return ", ".join(map(self.typed, operands))

    def _aggregate(self, value: values.Aggregate) -> str:
        if id(value) not in self._aggregates:
            text = _BRACKETS[value.type.kind].format(self._list(value.operands))
            self._aggregates[id(value)] = value, text
        return self._aggregates[id(value)][1]

    def value(self, value: Value) -> str:
        if isinstance(value, values.Local):
            return f"%{quoted(value.name)}"
        if isinstance(value, values.Int):
            is_truth = value.type.scalar_bits == 1
            return ("true" if value.value else "false") if is_truth else str(value.value)
        match value:
            case values.Global():
                return self._symbol(value.name)
            case values.Special():
                return value.word
            case values.Aggregate():
                return self._aggregate(value)
            case values.Float() if letter := _FLOAT_LETTERS.get(value.type.kind):
                return f"0x{letter}{value.bits:0{value.type.bits // 4}X}"
            case values.Float():
                return f"0x{value.as_double():016X}"
            case values.Bytes():
                return f'c"{escape(value.data.decode(errors="surrogateescape"))}"'
            case values.Splat():
                return f"splat ({self._list(value.operands)})"
            case values.Expression():
                source = f"{value.source_type}, " if value.source_type else ""
                target = f" to {value.type}" if value.opcode in CASTS else ""
                inner = f"({source}{self._list(value.operands)}{target})"
                return _words(value.opcode, *value.flags, inner)
            case values.BlockAddress():
                return f"blockaddress({self.value(value.operands[0])}, %{quoted(value.label)})"
            case values.InlineAssembly():
                strings = f'"{escape(value.text)}", "{escape(value.constraints)}"'
                return _words("asm", *value.flags, strings)
        assert isinstance(value, values.MetadataValue)
        content = value.content
        return f"!{content}" if isinstance(content, int) else f'!"{escape(content)}"'

    def _call(self, call: Call) -> str:
        arguments = ", ".join(
            " ".join([str(value.type), *_attributes(attributes), self.value(value)])
            for value, attributes in zip(call.operands, call.attributes, strict=True)
        )
        labels = _labels(call.labels)
        return _words(
            *_attributes(call.result_attributes),
            f"{call.signature or call.type} {self.value(call.callee)}({arguments})",
            *call.function_attributes,
            f"to {labels[0]} [{', '.join(labels[1:])}]" if labels else "",
        )

    def _operands(self, i: Instruction) -> str:
        opcode, operands = i.opcode, i.operands
        if isinstance(i, Call):
            return self._call(i)
        if opcode in BINARY or opcode in COMPARISONS:
            return f"{self.typed(operands[0])}, {self.value(operands[1])}"
        if opcode in CASTS or opcode == "va_arg":
            return f"{self.typed(operands[0])}{',' if opcode == 'va_arg' else ' to'} {i.type}"
        if opcode == "phi":
            edges = (f"[ {self.value(value)}, %{quoted(label)} ]" for value, label in i.incoming)
            return f"{i.type} {', '.join(edges)}"
        if opcode == "ret" and not operands:
            return "void"
        typed, labels = [self.typed(each) for each in operands], _labels(i.labels)
        if opcode == "switch":
            cases = "".join(f"    {a}, {b}\n" for a, b in zip(typed[1:], labels[1:], strict=True))
            return f"{typed[0]}, {labels[0]} [\n{cases}  ]"
        if opcode == "indirectbr":
            return f"{typed[0]}, [{', '.join(labels)}]"
        stated = i.type if opcode == "load" else i.source_type
        return ", ".join(
            [*([str(stated)] if stated else ()), *typed, *labels, *map(str, i.indices)]
        )

    def instruction(self, i: Instruction) -> str:
        tail = i.tail if isinstance(i, Call) else ""
        text = _words(tail, i.opcode, *i.flags, i.predicate, self._operands(i), *i.ordering)
        if i.align:
            text += f", align {i.align}"
        if i.attachments:
            text = ", ".join([text, *_attachments(i.attachments)])
        return text if i.name is None else f"%{quoted(i.name)} = {text}"

    def _body(self, function: Function) -> Iterator[str]:
        if function.body is not None and not isinstance(function.body, list) and not self._rename:
            yield function.body.text.rstrip("\n")
            return
        for block in function.blocks:
            yield f"{quoted(block.label)}:"
            for instruction in block.instructions:
                for record in instruction.records:
                    yield f"    {record}"
                yield f"  {self.instruction(instruction)}"

    def function(self, function: Function) -> str:
        parameters = [
            _words(str(type_), *_attributes(attributes), name and f"%{quoted(name)}")
            for type_, name, attributes in function.parameters
        ] + ["..."] * function.variadic
        header = _words(
            function.linkage,
            *function.qualifiers,
            *_attributes(function.result_attributes),
            f"{function.returns} {self._symbol(function.name)}({', '.join(parameters)})",
            *function.properties,
        )
        attachments = _attachments(function.attachments)
        if not function.is_defined:
            return _words("declare", *attachments, header)
        return "\n".join([_words("define", header, *attachments, "{"), *self._body(function), "}"])

    def variable(self, variable: Variable) -> str:
        name, value = self._symbol(variable.name), variable.value
        head = _words(variable.linkage, *variable.qualifiers, variable.kind, str(variable.type))
        if value and variable.kind == "alias":
            spell = self.typed if isinstance(value, values.Global) else self.value
            head += f", {spell(value)}"
        elif value:
            head += f" {self.value(value)}"
        align = [f"align {variable.align}"] if variable.align else []
        rest = [*variable.properties, *align, *_attachments(variable.attachments)]
        return ", ".join([f"{name} = {head}", *rest])

    def _field(self, field: Field, string_sigil: str) -> str:
        match field:
            case Ref():
                return f"!{field.number}"
            case Keyword():
                return field.text
            case Node():
                return self.node(field)
            case Value():
                return self.typed(field)
            case str():
                return f'{string_sigil}"{escape(field)}"'
        return str(field)

    def node(self, node: Node) -> str:
        parts = [self._field(item, "!") for item in node.items]
        parts += [f"{key}: {self._field(field, '')}" for key, field in node.fields.items()]
        text = f"!{node.kind}({', '.join(parts)})" if node.kind else f"!{{{', '.join(parts)}}}"
        return f"distinct {text}" if node.distinct else text

    def module(self, module: Module) -> str:
        lines = [
            *module.directives,
            *(f"{type_} = type {type_.literal}" for type_ in module.types.values()),
            *map(self.variable, module.variables.values()),
            *map(self.function, module.functions.values()),
            *(f"!{name} = {self.node(node)}" for name, node in module.metadata.named.items()),
        ]
        for number, node in module.metadata.entries.items():
            is_ready = isinstance(node, str) and not self._rename
            lines.append(f"!{number} = {node if is_ready else self.node(module.metadata[number])}")
        return "\n".join([*lines, ""])
