"""Compiles a kernel object to optimised LLVM IR, and notes what the linker needs to know of it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from tilewright import llvmir
from tilewright.hostcode import adapters, footprint, promises, unset
from tilewright.hostcode.probes import Probes
from tilewright.hostcode.probing import add_probes
from tilewright.kernels import toolchain
from tilewright.kernels.clang import EMIT, write_ir
from tilewright.kernels.objects import KernelObject

_DEBUG_FLAGS = (
    "-g2", "-gno-key-instructions", "-Xclang", "-debug-info-kind=limited",
    "-Xclang", "-fexperimental-assignment-tracking=disabled",
)  # fmt: skip


def write_unit(kernel: KernelObject, folder: Path, target: Sequence[str], probes: Probes) -> None:
    """Writes `kernel.ll` and `interface.json`. `target` are the flags that choose the machine."""
    has_promises = any(promises.PRAGMA.search(source.text) for source in kernel.sources)
    is_edited = has_promises or any(probes)
    unoptimised = ["-Xclang", "-disable-llvm-passes"] if is_edited else []
    debugging = _DEBUG_FLAGS if probes.debug else ()
    write_ir(kernel, folder, [*target, *probes.flags], [*unoptimised, *debugging])
    if is_edited:
        module = llvmir.parse((folder / "kernel.ll").read_text("utf-8"))
        if has_promises:
            promises.count_promised_loops(module)
        if any(probes):
            add_probes(module, {s.path for s in kernel.sources if s.role != "library"}, probes)
        (folder / "counted.ll").write_text(llvmir.Printer().module(module), "utf-8")
        toolchain.check_zig("clang", *target, *debugging, "-w", "counted.ll", *EMIT, cwd=folder)
    for scratch in folder.iterdir():
        if scratch.name != "kernel.ll":
            scratch.unlink()
    module = llvmir.parse((folder / "kernel.ll").read_text("utf-8"))
    sums = unset.unset_sums(module, {source.path: source.text for source in kernel.sources})
    interface = {**_interface(module), "unset_sums": sums}
    (folder / "interface.json").write_text(json.dumps(interface), "utf-8")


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
