"""How a body for the native back end reaches buffers, locks, streams and kernels."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import IndexType, IntegerType, Signedness
from xdsl.ir import Attribute

from tilewright.backends.mlir_to_llvm import Emitter, ModuleEmitter
from tilewright.backends.mlir_to_llvm.core import lock_number
from tilewright.backends.mlir_to_llvm.services import ServiceMachine
from tilewright.ir.dialects import aie
from tilewright.llvmir import escape

BODY = "core.body"
# The line of each instruction in this file is the number of its site, plus one.
SITES = "sites"


def _extension(type_: Attribute) -> str:
    """Peano's functions expect a short argument to fill its register."""
    if not isinstance(type_, IntegerType) or type_.bitwidth >= 32:
        return ""
    is_unsigned = type_.bitwidth == 1 or type_.signedness.data is Signedness.UNSIGNED
    return " zeroext" if is_unsigned else " signext"


class NativeMachine(ServiceMachine):
    """Buffers are symbols, and lock ids are constants."""

    def buffer(self, code: Emitter, buffer: aie.BufferOp) -> str:
        self.buffers[buffer] = None
        name = self.buffer_symbol(buffer)
        code.module.declare(name, f"@{name} = external global [0 x i8]")
        return f"@{name}"

    def buffer_symbol(self, buffer: aie.BufferOp) -> str:
        """Not its own name, so that equal bodies give equal code."""
        return f"buffer.{list(self.buffers).index(buffer)}"

    def lock(self, code: Emitter, lock: aie.LockOp) -> str:
        self.locks[lock] = None
        return str(lock_number(self._core, lock))

    def kernel(self, code: Emitter, callee: func.FuncOp, returns: str, types: list[str]) -> str:
        """The body calls an adapter, since its `index` has 64 bits and the core's has 32."""
        adapter = super().kernel(code, callee, returns, types)
        name = f'"{escape(callee.sym_name.data)}"'
        lines, arguments, passed = [], [], []
        for index, (type_, declared) in enumerate(
            zip(types, callee.function_type.inputs, strict=False)
        ):
            value = f"%a{index}"
            if isinstance(declared, IndexType):
                lines.append(f"%n{index} = trunc {type_} {value} to i32")
                type_, value = "i32", f"%n{index}"
            passed.append(f"{type_}{_extension(declared)}")
            arguments.append(f"{passed[-1]} {value}")
        gives_index = list(callee.function_type.outputs) == [IndexType()]
        given = "i32" if gives_index else returns
        call = f"call {given} @{name}({', '.join(arguments)})"
        if gives_index:
            lines += [f"%short = {call}", f"%result = sext i32 %short to {returns}"]
        else:
            lines.append(call if returns == "void" else f"%result = {call}")
        lines.append("ret void" if returns == "void" else f"ret {returns} %result")
        parameters = ", ".join(f"{type_} %a{index}" for index, type_ in enumerate(types))
        header = f"define internal {returns} @{adapter}({parameters}) alwaysinline {{"
        code.module.declare(adapter, "\n".join([header, *lines, "}"]))
        code.module.declare(name, f"declare {given} @{name}({', '.join(passed)})")
        return adapter


def body_ir(core: aie.CoreOp, module: ModuleEmitter, machine: NativeMachine) -> str:
    """The core's module, with the debug locations that carry its sites through the optimiser."""
    text = module.lower_core(core, BODY)
    first = len(machine.sites)
    unit, file, version, kind = (f"!{first + offset}" for offset in range(4))
    lines = [
        f"!llvm.dbg.cu = !{{{unit}}}",
        f"!llvm.module.flags = !{{{version}}}",
        f"{unit} = distinct !DICompileUnit(language: DW_LANG_C, file: {file}, "
        "emissionKind: LineTablesOnly)",
        f'{file} = !DIFile(filename: "{SITES}", directory: "")',
        f'{version} = !{{i32 2, !"Debug Info Version", i32 3}}',
        f"{kind} = !DISubroutineType(types: !{{}})",
    ]
    scope, result = "", []
    for line in text.split("\n"):
        if line.startswith("define ") and " @kernel." not in line:
            scope = f"!{first + len(lines)}"
            fields = f"file: {file}, type: {kind}, spFlags: DISPFlagDefinition, unit: {unit}"
            lines.append(f'{scope} = distinct !DISubprogram(name: "body", {fields})')
            line = f"{line[:-1]}!dbg {scope} {{"
        elif ", !dbg !" in line:
            line, _, site = line.rpartition(", !dbg !")
            line += f", !dbg !DILocation(line: {int(site) + 1}, scope: {scope})"
        result.append(line)
    return "\n".join([*result, *lines, ""])
