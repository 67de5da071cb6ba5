"""Drives AMD's compiler and linker on each core's body and kernels."""

from __future__ import annotations

import functools
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xdsl.ir import Operation

from tilewright import ir
from tilewright.backends import mlir_to_llvm
from tilewright.backends.interface import CoreProgram
from tilewright.backends.linking import ObjectFinder, architecture_of, linked_names
from tilewright.backends.peano.body import PeanoMachine
from tilewright.diagnostics import InputError
from tilewright.formats.archive import is_archive
from tilewright.ir.dialects import aie
from tilewright.kernels.layout import write_sources
from tilewright.kernels.objects import KernelObject, is_portable, parse_objects
from tilewright.kernels.peano import KERNEL_FLAGS, find_peano
from tilewright.settings import Settings
from tilewright.translate.linker import linker_script

# Above O1 the optimiser makes vector types on which Peano's code generator crashes.
_OPTIMISER_FLAGS = ("--passes=default<O1>", "-inline-threshold=10", "-disable-loop-idiom-memset")
# With these on a body's accesses, Peano makes scalar code of its loops, ten times as long.
# Our own tables and stack arrays keep theirs, since accesses without one assume it.
_ALIGNMENT = re.compile(r"^(?!.* = (?:alloca|internal) )(.*), align \d+", re.M)
_CODE_FLAGS = ("-O2", "--function-sections", "--filetype=obj")
_LINK_FLAGS = ("-O2", "-fuse-ld=lld", "-Wl,--gc-sections", "-Wl,-T,core.ld")
_NO_HEADERS = re.compile(r"'aie_api/[^']*' file not found")
_HEADERS_ADVICE = (
    "set AIE_API_INCLUDE_DIR to the folder with AMD's aie_api, or use TILEWRIGHT_BACKEND=native"
)


def peano_home(settings: Settings) -> Path:
    if home := find_peano(settings):
        return home
    raise InputError(
        "the peano back end needs AMD's compiler, and there is none in PEANO_INSTALL_DIR",
        help="install llvm-aie and set PEANO_INSTALL_DIR, or use TILEWRIGHT_BACKEND=native",
    )


def checked_tools(settings: Settings) -> Path:
    """The folder of Peano's programs, all of which are there."""
    folder = peano_home(settings) / "bin"
    for tool in ("clang", "clang++", "opt", "llc", "ld.lld"):
        if not shutil.which(tool, path=folder):
            raise InputError(f"Peano's '{tool}' is missing from '{folder}'")
    return folder


def core_ir(core: aie.CoreOp) -> tuple[str, PeanoMachine]:
    """A core's body as LLVM IR for the AIE."""
    device = aie.device_of(core)
    assert device is not None
    arch = architecture_of(device)
    machine = PeanoMachine(core, arch)
    module = mlir_to_llvm.ModuleEmitter(
        machine, mlir_to_llvm.LOWERINGS, mlir_to_llvm.scopes_of(device), compares_extrema=True
    )
    body = module.lower_core(core, f"core_{core.position.column}_{core.position.row}")
    return f'target triple = "{arch}-none-unknown-elf"\n\n{body}', machine


class PeanoBackend:
    def __init__(
        self, device: aie.DeviceOp, finder: ObjectFinder, settings: Settings, jobs: int
    ) -> None:
        self._arch = architecture_of(device)
        self._target = f"--target={self._arch}-none-unknown-elf"
        self._finder, self._settings, self._jobs = finder, settings, jobs
        self._compiled: dict[str, bytes] = {}

    @functools.cached_property
    def _tools(self) -> Path:
        return peano_home(self._settings) / "bin"

    def stack_size(self, core: aie.CoreOp) -> int | None:
        return None

    def compile(self, cores: Sequence[aie.CoreOp]) -> list[CoreProgram]:
        with ThreadPoolExecutor(self._jobs if self._jobs > 0 else None) as pool:
            return list(pool.map(self._compile, cores))

    def _run(self, user: Operation, folder: Path, tool: str, *arguments: str) -> None:
        program = shutil.which(tool, path=self._tools)
        if program is None:
            raise InputError(f"Peano's '{tool}' is missing from '{self._tools}'")
        result = subprocess.run(
            [program, *arguments], cwd=folder, capture_output=True, errors="replace", check=False
        )
        if result.returncode:
            advice = _HEADERS_ADVICE if _NO_HEADERS.search(result.stderr) else None
            raise ir.error(user, f"Peano's {tool} failed:\n{result.stderr.strip()}", help=advice)

    def _machine_code(self, kernel: KernelObject, user: Operation) -> bytes:
        if kernel.source_digest not in self._compiled:
            headers = self._settings.aie_api_dir
            flags = [*KERNEL_FLAGS, *([f"-I{Path(headers).absolute()}"] if headers else [])]
            flags += ["-std=c++20"] if kernel.language == "c++" else []
            with tempfile.TemporaryDirectory() as name:
                flags += [*write_sources(kernel, Path(name)), *kernel.dialect]
                source = ["-x", kernel.language, "-c", "unit", "-o", "kernel.o"]
                self._run(user, Path(name), "clang++", self._target, *flags, *source)
                self._compiled[kernel.source_digest] = (Path(name) / "kernel.o").read_bytes()
        return self._compiled[kernel.source_digest]

    def _stage(
        self, name: str, user: Operation, called: Sequence[str], folder: Path, stem: str
    ) -> list[str]:
        """Puts an object's machine code into `folder`, and returns the names of the files."""
        data = self._finder.read(name, user)
        if data is None:
            return []
        if not is_portable(data):
            staged = f"{stem}{'.a' if is_archive(data) else '.o'}"
            (folder / staged).write_bytes(data)
            return [staged]
        files = []
        for index, kernel in enumerate(parse_objects(data, name)):
            files.append(f"{stem}.{index}.o")
            (folder / files[-1]).write_bytes(self._machine_code(kernel, user))
            for old, new in kernel.renames_for(called):
                self._run(user, folder, "llvm-objcopy", f"--redefine-sym={old}={new}", files[-1])
        return files

    def _compile(self, core: aie.CoreOp) -> CoreProgram:
        text, machine = core_ir(core)
        called = [callee.sym_name.data for callee in machine.kernels]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            objects = [
                file
                for index, (name, user) in enumerate(
                    linked_names(core, list(machine.kernels)).items()
                )
                for file in self._stage(name, user, called, folder, f"kernel{index}")
            ]
            (folder / "core.ll").write_text(_ALIGNMENT.sub(r"\1", text), "utf-8")
            # The objects go on the command line, under the names that they were staged with.
            script = re.sub(r"^INPUT\(.*\)\n", "", linker_script(core), flags=re.M)
            (folder / "core.ld").write_text(script, "utf-8")
            run = functools.partial(self._run, core, folder)
            run("opt", *_OPTIMISER_FLAGS, "-S", "core.ll", "-o", "core.opt.ll")
            run("llc", *_CODE_FLAGS, f"--march={self._arch}", "core.opt.ll", "-o", "core.o")
            run("clang", self._target, *_LINK_FLAGS, "core.o", *objects, "-o", "core.elf")
            return CoreProgram(b"", elf=(folder / "core.elf").read_bytes())
