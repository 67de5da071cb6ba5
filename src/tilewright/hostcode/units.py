"""Kernel objects as optimised LLVM IR for this computer, and what each defines and needs."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path

from tilewright import cache, llvmir
from tilewright.diagnostics import Diagnostic, Location
from tilewright.frozen import frozen
from tilewright.hostcode.probes import NO_PROBES, Probes
from tilewright.kernels import toolchain
from tilewright.kernels.clang import type_of, warnings_of
from tilewright.kernels.objects import KernelObject

# Loops keep the shape that the user gave them, since Peano does not vectorise and the cycle
# estimate counts their operations. Undefined behaviour stays in place for the checks to find.
_OPTIMISER_FLAGS = (
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-unroll-runtime=false",
    "-mllvm", "-unroll-allow-partial=false", "-fno-discard-value-names",
)  # fmt: skip


@frozen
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


def compile_unit(kernel: KernelObject, probes: Probes = NO_PROBES) -> Unit:
    def build(folder: Path) -> None:
        from tilewright.hostcode.frontend import write_unit

        write_unit(kernel, folder, _target_flags(), probes)

    key = cache.content_key(toolchain.build_key("hostcode"), kernel.source_digest, repr(probes))
    folder = cache.ensure_entry("kernel", key, build)
    return Unit(folder / "kernel.ll", **json.loads((folder / "interface.json").read_bytes()))


def source_warnings(kernel: KernelObject) -> list[Diagnostic]:
    """Compiles an object that was just gathered, and gives the compiler's warnings."""
    ours = []
    if sums := compile_unit(kernel).unset_sums:
        from tilewright.hostcode import unset

        texts = {source.path: source.text for source in kernel.sources}
        ours = [unset.warning(Location(*each), texts[each[0]]) for each in sums]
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
