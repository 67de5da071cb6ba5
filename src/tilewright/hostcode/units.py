"""Kernel objects as optimised LLVM IR for this computer, and what each defines and needs."""

from __future__ import annotations

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tilewright import cache, llvmir
from tilewright.diagnostics import Diagnostic, Location
from tilewright.hostcode import adapters, footprint, promises, unset
from tilewright.hostcode.probes import NO_PROBES, Probes
from tilewright.hostcode.probing import add_probes
from tilewright.kernels import toolchain
from tilewright.kernels.clang import EMIT, type_of, warnings_of, write_ir
from tilewright.kernels.objects import KernelObject

# Loops keep the shape that the user gave them, since Peano does not vectorise and the cycle
# estimate counts their operations. Undefined behaviour stays in place for the checks to find.
_OPTIMISER_FLAGS = (
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-unroll-runtime=false",
    "-mllvm", "-unroll-allow-partial=false", "-fno-discard-value-names",
)  # fmt: skip
_DEBUG_FLAGS = (
    "-g2", "-gno-key-instructions", "-Xclang", "-debug-info-kind=limited",
    "-Xclang", "-fexperimental-assignment-tracking=disabled",
)  # fmt: skip


@dataclass(frozen=True)
class Unit:
    """A kernel object's IR, with what the linker needs to know without reading it."""

    ir_file: Path
    # The declaration of each exported function.
    signatures: dict[str, str]
    exports: list[str]
    references: dict[str, list[str]]
    # Each parameter's type and whether it is read; None if the result comes by way of a pointer.
    parameters: dict[str, list[tuple[str, bool]] | None]
    # The least that each function and each variable takes on a core.
    code_bytes: dict[str, int]
    data_bytes: dict[str, int]
    carried: list[str]
    # The file, line and column of each sum that starts from an unset vector.
    unset_sums: list[tuple[str, int, int]]


def _target_flags() -> list[str]:
    """Every system parses kernels for the Windows ABI: its `long` has 32 bits, like the AIE's."""
    host = toolchain.this_host()
    return ["-target", f"{host.machine}-windows-gnu", *host.cpu_flags, *_OPTIMISER_FLAGS]


def _compile(kernel: KernelObject, folder: Path, probes: Probes) -> None:
    has_promises = any(promises.PRAGMA.search(source.text) for source in kernel.sources)
    is_edited = has_promises or any(probes)
    unoptimised = ["-Xclang", "-disable-llvm-passes"] if is_edited else []
    debugging = _DEBUG_FLAGS if probes.debug else ()
    write_ir(kernel, folder, [*_target_flags(), *probes.flags], [*unoptimised, *debugging])
    if is_edited:
        module = llvmir.parse((folder / "kernel.ll").read_text("utf-8"))
        if has_promises:
            promises.count_promised_loops(module)
        if any(probes):
            add_probes(module, {s.path for s in kernel.sources if s.role != "library"}, probes)
        (folder / "counted.ll").write_text(llvmir.Printer().module(module), "utf-8")
        toolchain.check_zig(
            "clang", *_target_flags(), *debugging, "-w", "counted.ll", *EMIT, cwd=folder
        )
    for scratch in folder.iterdir():
        if scratch.name != "kernel.ll":
            scratch.unlink()
    module = llvmir.parse((folder / "kernel.ll").read_text("utf-8"))
    sums = unset.unset_sums(module, _texts(kernel))
    interface = {**_interface(module), "unset_sums": sums}
    (folder / "interface.json").write_text(json.dumps(interface), "utf-8")


def _texts(kernel: KernelObject) -> dict[str, str]:
    return {source.path: source.text for source in kernel.sources}


def _parameters(function: llvmir.Function) -> list[tuple[str, bool]] | None:
    if any("sret" in parameter.attributes for parameter in function.parameters):
        return None
    steps = (step for block in function.blocks for step in block.instructions)
    used = {operand for step in steps for operand in step.operands}
    return [(str(p.type), p.value in used) for p in function.parameters]


def _interface(module: llvmir.Module) -> dict[str, object]:
    functions = [f for f in module.functions.values() if f.is_defined and f.exported]
    variables = [v for v in module.variables.values() if v.value]
    return {
        "signatures": {
            f.name: llvmir.Printer().function(adapters.declaration(f)) for f in functions
        },
        "parameters": {f.name: _parameters(f) for f in functions},
        "exports": [f.name for f in functions] + [v.name for v in variables if v.exported],
        "references": module.references(),
        "code_bytes": footprint.code_bytes(module),
        "data_bytes": footprint.data_bytes(module),
        "carried": footprint.carried_statics(module),
    }


def compile_unit(kernel: KernelObject, probes: Probes = NO_PROBES) -> Unit:
    key = cache.content_key(toolchain.build_key("hostcode"), kernel.source_digest, repr(probes))
    folder = cache.ensure_entry("kernel", key, lambda folder: _compile(kernel, folder, probes))
    return Unit(folder / "kernel.ll", **json.loads((folder / "interface.json").read_bytes()))


def source_warnings(kernel: KernelObject) -> list[Diagnostic]:
    """Compiles an object that was just gathered, and gives the compiler's warnings."""
    places, texts = [Location(*each) for each in compile_unit(kernel).unset_sums], _texts(kernel)
    ours = [unset.warning(where, texts[where.file]) for where in places]
    return warnings_of(kernel, _target_flags()) + ours


def parameter_types(kernel: KernelObject, symbol: str) -> list[str]:
    """As C++ spells them, without typedefs. It is empty unless all are plain enough to tell."""
    listed = re.fullmatch(r"[^(]*\(([^()<]*)\).*", type_of(kernel, symbol, _target_flags()))
    return listed[1].split(", ") if listed else []


def function_names(kernel: KernelObject) -> tuple[str, ...]:
    """The names under which a design can call an object's functions."""
    defined = [kernel.outer_name(name) for name in compile_unit(kernel).signatures]
    return (*defined, *(f"{kernel.prefix}_{name}" for name in defined if kernel.prefix))


def inlinable_ir(kernel: KernelObject, symbol: str, bitcode: bool) -> bytes:
    """This computer's LLVM IR, with `symbol` marked for inlining and the object appended."""
    module = llvmir.parse(compile_unit(kernel).ir_file.read_text("utf-8"))
    if (function := module.functions.get(symbol)) and function.is_defined:
        function.linkage, function.qualifiers = "linkonce_odr", ()
        # Only `unnamed_addr` comes before a function's attributes.
        rest = function.properties
        first = sum(each.endswith("unnamed_addr") for each in rest)
        function.properties = (*rest[:first], "alwaysinline", *rest[first:])
    text = llvmir.Printer().module(module)
    if not bitcode:
        return kernel.appended_to(text.encode())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.ll").write_text(text, "utf-8")
        flags = [*_target_flags(), "-w", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm"]
        toolchain.check_zig("clang", *flags, "kernel.ll", cwd=folder)
        return kernel.appended_to((folder / "kernel.bc").read_bytes())
