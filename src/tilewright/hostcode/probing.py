"""Additions to the user's own code before it is optimised: for a debugger, and for `--numerics`."""

from __future__ import annotations

import re
from collections.abc import Container

from tilewright.hostcode.probes import Probes
from tilewright.llvmir import (
    Builder,
    Call,
    Function,
    InlineAssembly,
    Instruction,
    Local,
    Module,
    Parameter,
    SourceLines,
    Value,
    parse_type,
)
from tilewright.llvmir.names import unquoted
from tilewright.llvmir.types import I8, I16, I32, I64, POINTER, VOID
from tilewright.llvmir.values import Int

DECLARED = re.compile(r'#dbg_declare\(\s*ptr\s+%("[^"]*"|[^\s,]+)')
_DOUBLE = parse_type("double")
_FLOATS = ("half", "bfloat", "float", "double")
_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "frem", "fptrunc")
_MOST_INPUTS = 3


def _assembly(b: Builder, text: str, constraints: str, *operands: Value) -> None:
    callee = InlineAssembly(POINTER, text, constraints, ("sideeffect",))
    b.insert(Call("call", VOID, operands, callee=callee, attributes=[{}] * len(operands)))


def _pin_lines(function: Function, module: Module) -> None:
    """Every line gets an instruction of its own, at which every variable is in memory.

    The optimiser still melts the API into the kernel, whose frames would otherwise be huge."""
    b = Builder("tw.d")
    for block in function.blocks:
        last_line = 0
        for instruction in block.instructions:
            if instruction.opcode != "phi":
                b.place = None
                for match in filter(None, map(DECLARED.match, instruction.records)):
                    variable = Local(POINTER, unquoted(match[1]))
                    _assembly(b, "", "r", variable)
                    # LLVM describes a variable by its address only if an access is volatile.
                    b.insert(Instruction("load", I8, (variable,), flags=("volatile",), align=1))
                b.place = instruction.place
                is_work = b.place is not None and not instruction.callee_name.startswith(
                    "llvm.life"
                )
                line = module.metadata[b.place or 0].integer("line") if is_work else 0
                if line and line != last_line and instruction is not block.terminator:
                    _assembly(b, "nop", "~{memory}")
                    last_line = line
            b.into.append(instruction)
        block.instructions = b.take()


def _watch(instruction: Instruction, b: Builder, own: Container[str]) -> None:
    if instruction.opcode == "trunc" and instruction.type in (I8, I16):
        (value,) = instruction.operands
        if value.type.bits <= I64.bits:
            wide = value if value.type == I64 else b.cast("sext", value, I64)
            b.call("tw_watch_integer", wide, Int(I32, instruction.type.bits))
        return
    callee = instruction.callee_name
    if instruction.opcode not in _ARITHMETIC and (not callee or callee in own):
        return
    kinds = [instruction.type.kind, *(each.type.kind for each in instruction.operands)]
    if 0 < len(instruction.operands) <= _MOST_INPUTS and all(k in _FLOATS for k in kinds):
        values = (instruction.result, *instruction.operands)
        doubles = [v if v.type == _DOUBLE else b.cast("fpext", v, _DOUBLE) for v in values]
        b.call("tw_watch_float", *doubles, *[doubles[1]] * (1 + _MOST_INPUTS - len(doubles)))


def watch_scalars(module: Module, functions: list[Function]) -> None:
    """The lane library watches vectors. Here it is C's own operators and functions."""
    b, own = Builder("tw.n"), {function.name for function in functions}
    for block in (block for function in functions for block in function.blocks):
        for instruction in block.instructions:
            b.into.append(instruction)
            b.place = b.place if instruction.place is None else instruction.place
            _watch(instruction, b, own)
        block.instructions, b.place = b.take(), None
    floats, integers = [_DOUBLE] * (1 + _MOST_INPUTS), [I64, I32]
    for name, types in (("tw_watch_float", floats), ("tw_watch_integer", integers)):
        module.add(Function(name, VOID, [*map(Parameter, types)], properties=("nomerge",)))


def add_probes(module: Module, user_files: Container[str], probes: Probes) -> None:
    lines = SourceLines(module.metadata, user_files)
    functions = [
        function
        for function in module.functions.values()
        if function.is_defined and function.place is not None and lines.definition(function.place)
    ]
    if probes.numerics:
        watch_scalars(module, functions)
    if probes.debug:
        for function in functions:
            _pin_lines(function, module)
