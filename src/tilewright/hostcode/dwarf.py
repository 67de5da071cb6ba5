"""Carries a kernel's debug information into the program's library, in a form that suits gdb."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from tilewright import cache, llvmir, origins
from tilewright.hostcode.probing import DECLARED
from tilewright.kernels.objects import KernelObject
from tilewright.llvmir import Function, Metadata, Node, Ref

# Symbols are renamed and dropped in the library, and only a template's argument names one here.
_SYMBOL = re.compile(r'\bvalue: ptr @(?:"[^"]*"|[-\w.$]+)')
# gdb 13 cannot demangle a name with a bfloat16 in it, and would then show it as it is.
_MANGLED = re.compile(r'\blinkageName: "[^"]*", ')
_CHECKS_THAT_BRANCH = ("tw.room", "tw.poll", "tw.at", "tw.check", "tw_frame")
_BFLOAT_VECTOR = re.compile(r"vector<__bf16, (\d+)U?>")


def declarations(function: Function) -> tuple[str, ...]:
    """The records that give variables' addresses. They hold wherever they stand."""
    return tuple(r for each in function.instructions() for r in each.records if DECLARED.match(r))


def open_frame(function: Function, records: tuple[str, ...]) -> None:
    """Arranges a checked function so that no branch comes before its first line.

    Only then do its variables have fixed places, and a breakpoint on it sees its arguments."""
    entry = function.blocks[0]
    frame = [each for each in entry.instructions if each.opcode == "alloca" and not each.operands]
    code = [each for each in entry.instructions if each not in frame]
    first = next((n for n, each in enumerate(code) if each.place is not None), len(code) - 1)
    branching = [each for each in code[:first] if each.callee_name in _CHECKS_THAT_BRANCH]
    if code[first] is not entry.terminator:
        straight = (each for each in code[: first + 1] if each not in branching)
        code = [*straight, *branching, *code[first + 1 :]]
    entry.instructions = frame + code
    code[0].records = records


def source_paths(kernel: KernelObject) -> dict[str, str]:
    """Where a debugger finds each file. Text that is in no file is put into the cache."""
    paths = {}
    for source in (each for each in kernel.sources if each.role != "data"):
        path = origins.local(origins.tag(source.path, source.text))
        if not os.path.isabs(path):
            name = re.sub(r"[^\w.+-]", "_", os.path.basename(source.path)).lstrip(".") or "kernel"
            path = _stored(name, source.text)
        paths[source.path] = path
    return paths


def _stored(name: str, text: str) -> str:
    key, data = cache.content_key(name, text), text.encode(errors="replace")
    return str(cache.ensure_entry("blob", key, lambda to: (to / name).write_bytes(data)) / name)


def _show_bfloats(metadata: Metadata, number: int) -> None:
    """A vector keeps a bfloat16 as its bits, and a debugger should print the number."""
    member = metadata[number]
    owner = metadata.follow(member, "scope")
    if not (owner and (match := _BFLOAT_VECTOR.fullmatch(owner.string("name")))):
        return
    lanes, fresh = int(match[1]), max(metadata) + 1
    metadata.entries[fresh] = (
        f"!DICompositeType(tag: DW_TAG_array_type, size: {16 * lanes}, flags: DIFlagVector, "
        'baseType: !DIBasicType(name: "__bf16", size: 16, encoding: DW_ATE_float), '
        f"elements: !{{!DISubrange(count: {lanes})}})"
    )
    metadata[number] = replace(member, fields={**member.fields, "baseType": Ref(fresh)})


def _add_tile(metadata: Metadata) -> str:
    """`tw_tile` is a static of each kernel, since gdb would take a global from any library."""
    (number,), fresh = metadata.named["llvm.dbg.cu"].references, max(metadata) + 1
    unit, integer = metadata[number], '!DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)'
    members = ", ".join(
        f'!DIDerivedType(tag: DW_TAG_member, name: "{name}", baseType: {integer}, offset: {32 * n})'
        for n, name in enumerate(("column", "row"))
    )
    metadata.entries[fresh] = (
        f'distinct !DIGlobalVariable(name: "tw_tile", scope: !{number}, isLocal: true, '
        "isDefinition: true, type: !DICompositeType(tag: DW_TAG_structure_type, size: 64, "
        f"elements: !{{{members}}}))"
    )
    metadata.entries[fresh + 1] = (
        f"!DIGlobalVariableExpression(var: !{fresh}, expr: !DIExpression(DW_OP_deref))"
    )
    others = (metadata.follow(unit, "globals") or Node()).items
    listed = Node(items=(*others, Ref(fresh + 1)))
    metadata[number] = replace(unit, fields={**unit.fields, "globals": listed})
    return (
        "@tw_running = external hidden global [2 x i32]\n"
        f"@tw.tile = internal global ptr @tw_running, !dbg !{fresh + 1}\n"
    )


def metadata_text(metadata: Metadata, paths: Mapping[str, str]) -> str:
    for number, entry in list(metadata.entries.items()):
        if isinstance(entry, Node) or entry.startswith("!DIFile("):
            node = metadata[number]
            if node.kind == "DIFile" and (path := paths.get(node.string("filename"))):
                metadata[number] = Node("DIFile", fields={"filename": path, "directory": ""})
        elif entry.startswith('!DIDerivedType(tag: DW_TAG_member, name: "data"'):
            _show_bfloats(metadata, number)
        else:
            metadata.entries[number] = _SYMBOL.sub("value: ptr null", entry)
    tile = _add_tile(metadata) if "llvm.dbg.cu" in metadata.named else ""
    return tile + _MANGLED.sub("", llvmir.Printer().module(llvmir.Module(metadata=metadata)))
