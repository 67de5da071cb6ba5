"""Compiling one module or one kernel to files."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aie._errors import misuse
from aie.dialects._target_model import TargetModel
from aie.ir import Module
from aie.utils.compile import build
from aie.utils.compile.objects import ObjectSet, kernel_object
from tilewright import delivery, files
from tilewright.settings import current_settings

if TYPE_CHECKING:
    from aie.iron.kernel import ExternalFunction

StrPath = str | os.PathLike[str]


def resolve_target_arch(device: Any = None) -> str:
    """The name under which a compiler knows the cores of `device`."""
    if device is None:
        return "aie2"
    arch = TargetModel(getattr(device, "kind", device)).tables.arch.value
    if arch not in ("aie2", "aie2p"):
        raise misuse(f"kernels cannot be compiled for {device}", help="target npu1 or npu2")
    return arch


def _ignoring_verbose(function: Callable[..., None]) -> Callable[..., None]:
    """Hosts of 2025 pass `verbose`, which today's signature must not show."""

    @functools.wraps(function)
    def call(*arguments: Any, verbose: bool = False, **named: Any) -> None:
        function(*arguments, **named)

    return call


@_ignoring_verbose
def compile_cxx_core_function(
    source_path: StrPath,
    target_arch: str,
    output_path: StrPath,
    include_dirs: Sequence[StrPath] | None = None,
    compile_args: Sequence[str] | None = None,
    cwd: StrPath | None = None,
    use_chess: bool = False,
    inline: bool = False,
    symbol_name: str | None = None,
) -> None:
    """Writes a kernel object. With `inline` it is LLVM IR, as text or for a `.bc` as bitcode."""
    from tilewright.hostcode.units import function_names, inlinable_ir, source_warnings
    from tilewright.kernels.sources import gather

    suffix = Path(output_path).suffix.lower()
    if inline and not (symbol_name and suffix in (".ll", ".bc")):
        raise misuse("inline=True needs a symbol_name, and an output that ends in .ll or .bc")
    here = Path(cwd or "")
    folders = [here / folder for folder in include_dirs or ()]
    made = gather(
        here / source_path, arch=target_arch, include_dirs=folders, flags=compile_args or ()
    )
    delivery.report(source_warnings(made), current_settings())
    defined = function_names(made)
    if symbol_name and symbol_name not in defined:
        raise misuse(f"'{source_path}' defines no extern \"C\" function '{symbol_name}'")
    contents = inlinable_ir(made, symbol_name or "", suffix == ".bc") if inline else made.to_bytes()
    files.write_whole(here / output_path, contents)


def compile_external_kernel(func: ExternalFunction, kernel_dir: StrPath, target_arch: str) -> None:
    made = kernel_object(func, target_arch)
    delivery.report(ObjectSet(compiled=[(func, made)]).check_sources(), current_settings())
    files.write_whole(Path(kernel_dir, func.object_file_name), made.to_bytes())


def compile_mlir_module(
    mlir_module: str | Module,
    insts_path: StrPath | None = None,
    pdi_path: StrPath | None = None,
    xclbin_path: StrPath | None = None,
    elf_path: StrPath | None = None,
    full_elf_path: StrPath | None = None,
    verbose: bool = False,
    work_dir: StrPath | None = None,
    options: Sequence[str] | None = None,
    use_chess: bool = False,
    device: Any = None,
    fold_ddr_addr_offset: bool = True,
) -> None:
    """Writes each artefact that has a path. Objects are looked for in `work_dir`, then here."""
    module = Module.parse(mlir_module) if isinstance(mlir_module, str) else mlir_module
    paths = {
        build.XCLBIN: xclbin_path,
        build.INSTRUCTIONS: insts_path,
        build.INSTRUCTION_ELF: elf_path,
        build.FULL_ELF: full_elf_path,
    }
    outputs = {name: path for name, path in paths.items() if path}
    flags = [*(options or ()), *["--fold-ddr-addr-offset=false"] * (not fold_ddr_addr_offset)]
    project = None if work_dir is None else Path(work_dir)
    objects = ObjectSet(search=[*filter(None, [project]), Path()])
    objects.collect(module)
    entry = build.build(module, objects, [*outputs, *[build.ADDRESSED_MLIR] * bool(project)], flags)
    delivery.report(build.warnings_in(entry), current_settings())
    build.export(entry, project, outputs | {".pdi": pdi_path})
